//! Which of the names that a walk or a list comes to are inputs.

use std::fs::FileType;
use std::path::Path;

use super::Request;
use super::neighbours;
use crate::companion::undo;
use crate::fs::identity::{FileMap, Identity};
use crate::select::plan::{Direction, has_extension, output_name};
use crate::select::walk::{Rules, Skip};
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

impl Rules for Scope<'_> {
    fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let excludes = self.request.inputs.selection.excludes();
        let cover = |path: &Path| match self.root {
            Some(root) => excludes.cover(root, path, is_folder),
            None => excludes.cover_listed(path, is_folder),
        };
        // An encrypted file also goes by the name of its plaintext. Only `decrypt` is told of `-z`.
        let Request { direction, destination, derives_names, .. } = self.request;
        let as_plaintext = || match direction {
            Direction::Decrypt if !is_folder => {
                [destination.zstd, destination.zstd || !derives_names]
                    .into_iter()
                    .any(|zstd| output_name(path, direction, zstd).is_ok_and(|name| cover(&name)))
            }
            _ => false,
        };
        !excludes.0.is_empty() && (cover(path) || as_plaintext())
    }

    fn is_output_folder(&self, path: &Path, metadata: &Metadata) -> bool {
        self.request.destination.output_dir.is_some()
            && self.output_folder.get(&Identity::at(path, metadata)).is_some()
    }

    fn skip_reason(&self, path: &Path, kind: FileType) -> Option<Skip> {
        match self.request.direction {
            Direction::Decrypt => neighbours::skip_of_walked(path, kind),
            Direction::Encrypt if !self.in_place || !kind.is_file() => None,
            Direction::Encrypt if !has_extension(path) => {
                undo::is_at(path).then_some(Skip::Silently)
            }
            Direction::Encrypt if self.request.update.is_some() => Some(Skip::Silently),
            Direction::Encrypt => Some(Skip::Because("it is an .aegisx file already")),
        }
    }
}
