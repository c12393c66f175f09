//! What the index says of the archive as a whole: what was to be packed, and what was left out.

use super::wire::{Fields, put_number, put_record, put_string};
use crate::archive::member::MAX_NAME_LEN;

/// Why a path that was to be packed is not in the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Omission {
    Unreadable = 0,
    Socket = 1,
    /// It is the archive itself, or one of its companions.
    OwnFile = 2,
    /// It is a folder on another file system, and only what is in it was left out.
    NotEntered = 3,
}

/// A folder that was named, and walked.
#[derive(Debug)]
pub(crate) struct PackedFolder {
    /// Its name as a member.
    pub name: Vec<u8>,
    /// Its path as it was typed.
    pub path: Vec<u8>,
    pub absolute_path: Vec<u8>,
}

pub(crate) enum Fact<'a> {
    Folder(&'a PackedFolder),
    Glob(&'a str),
    SkipsCaches,
    StaysOnOneSystem,
    LeftOut { name: &'a [u8], reason: Omission },
}

impl Fact<'_> {
    pub(super) fn write(&self, output: &mut Vec<u8>) {
        let mut body = Vec::new();
        let kind = match *self {
            Self::Folder(PackedFolder { name, path, absolute_path }) => {
                [name, path, absolute_path].into_iter().for_each(|it| put_string(&mut body, it));
                1
            }
            Self::Glob(text) => {
                put_string(&mut body, text.as_bytes());
                2
            }
            Self::SkipsCaches => 3,
            Self::StaysOnOneSystem => 4,
            Self::LeftOut { name, reason } => {
                put_string(&mut body, &name[..name.len().min(MAX_NAME_LEN)]);
                put_number(&mut body, reason as u64);
                5
            }
        };
        put_record(output, kind, &body);
    }
}

/// All the facts of an archive.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub folders: Vec<PackedFolder>,
    /// `--exclude` and `--exclude-from`
    pub globs: Vec<String>,
    /// `--exclude-caches`
    pub skips_caches: bool,
    /// `--one-file-system`
    pub stays_on_one_system: bool,
    pub left_out: Vec<(Vec<u8>, Omission)>,
}

impl Facts {
    pub(super) fn count(&self) -> usize {
        self.folders.len() + self.globs.len() + self.left_out.len()
    }

    /// Adds the facts in one block. Returns `None` if that is malformed.
    pub(super) fn take(&mut self, block: &[u8]) -> Option<()> {
        let mut fields = Fields(block);
        while !fields.is_empty() {
            let (kind, mut body) = fields.record()?;
            let mut string = || body.string(usize::MAX).map(<[u8]>::to_vec);
            match kind {
                1 => {
                    let (name, path, absolute_path) = (string()?, string()?, string()?);
                    self.folders.push(PackedFolder { name, path, absolute_path });
                }
                2 => self.globs.push(String::from_utf8(string()?).ok()?),
                3 => self.skips_caches = true,
                4 => self.stays_on_one_system = true,
                5 => {
                    let name = string()?;
                    let reason = match body.number::<u64>()? {
                        1 => Omission::Socket,
                        2 => Omission::OwnFile,
                        3 => Omission::NotEntered,
                        _ => Omission::Unreadable,
                    };
                    self.left_out.push((name, reason));
                }
                _ => {}
            }
        }
        Some(())
    }
}
