//! Which of the names that a walk or a list comes to are inputs.

use std::fs::FileType;
use std::path::Path;

use super::naming::{Direction, has_extension, output_name};
use super::neighbours::{self, Skip};
use super::request::{Purpose, Request};
use crate::companion::undo;
use crate::fs::identity::{FileMap, Identity, ids_collide};
use crate::mirror_record::MIRROR_FOLDER;
use crate::sys::Metadata;

/// The rules for one argument, or for the list.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub request: Request<'a>,
    pub output_folder: &'a FileMap<()>,
    /// What a glob with a leading slash starts from. The list has none.
    pub root: Option<&'a Path>,
    /// Into another folder everything is mirrored. In place, `.aegisx` files are earlier outputs.
    pub in_place: bool,
}

impl Scope<'_> {
    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let excludes = self.request.selection.excludes();
        let cover = |path: &Path| match self.root {
            Some(root) => excludes.cover(root, path, is_folder),
            None => excludes.cover_listed(path, is_folder),
        };
        // An encrypted file also goes by the name of its plaintext. Only `decrypt` is told of `-z`, so
        // for any other command `x.zst.aegisx` may hold `x` or `x.zst`.
        let naming = self.request.naming;
        let as_plaintext = || {
            let names =
                [naming.is_compressed, naming.is_compressed || !self.request.derives_names()]
                    .map(|zstd| output_name(path, Direction::Decrypt, zstd));
            naming.direction == Direction::Decrypt
                && !is_folder
                && names.iter().flatten().any(|name| cover(name))
        };
        !excludes.0.is_empty() && (cover(path) || as_plaintext())
    }

    /// The same for an argument, which may lie in a folder that a glob spells out.
    pub fn excludes_argument(&self, path: &Path, is_folder: bool) -> bool {
        self.excludes(path, is_folder) || self.request.selection.excludes().cover_folder_above(path)
    }

    pub fn is_output_folder(&self, path: &Path, metadata: &Metadata) -> bool {
        self.request.output_folder().is_some_and(|output| {
            self.output_folder.get(&Identity::at(path, metadata)).is_some()
                && !ids_collide(output, path)
        })
    }

    /// Why it is no input, if it is none. Symlinks and special files never are, and need no reason.
    pub fn skip_reason(&self, path: &Path, kind: FileType) -> Option<Skip> {
        match self.request.naming.direction {
            Direction::Decrypt => neighbours::skip_of_walked(path, kind, self.root),
            Direction::Encrypt if self.in_place && path.ends_with(MIRROR_FOLDER) => {
                Some(Skip::Silently)
            }
            Direction::Encrypt if !self.in_place || !kind.is_file() => None,
            Direction::Encrypt if !has_extension(path) => {
                undo::is_at(path).then_some(Skip::Silently)
            }
            Direction::Encrypt if self.request.purpose == Purpose::Update => Some(Skip::Silently),
            Direction::Encrypt => Some(Skip::Because("it is an .aegisx file already")),
        }
    }
}
