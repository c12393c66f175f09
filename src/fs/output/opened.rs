//! An output that is open for writing.

use std::fs::File;
use std::path::Path;

use super::stream::StreamOutput;
use crate::fs::identity::is_at;
use crate::fs::staged::Staged;
use crate::fs::stamp::Preserved;
use crate::fs::writer::FileWriter;
use crate::io::Sink;
use crate::remote::Upload;
use crate::report::failure::Failure;
use crate::sys::{self, Access};

pub(crate) enum Output {
    /// A regular file, which gets its name when it is committed.
    Staged(Staged, Access),
    /// A block device, which is overwritten in place.
    Disk(FileWriter),
    Stream(StreamOutput),
    /// A file on a remote, which gets its name when it is committed.
    Remote(Upload),
}

impl Output {
    /// The staged file, if the output is a regular file.
    pub fn staged(&self) -> Option<&Staged> {
        match self {
            Self::Staged(staged, _) => Some(staged),
            _ => None,
        }
    }

    /// Whether dropping the output undoes everything that was written to it.
    pub fn can_be_discarded(&self) -> bool {
        match self {
            Self::Staged(..) | Self::Remote(_) => true,
            Self::Disk(_) => false,
            Self::Stream(stream) => sys::is_null_device(&stream.file),
        }
    }

    /// Whether it would take the place of any data.
    pub fn replaces_data(&self) -> bool {
        match self {
            Self::Staged(staged, _) => {
                sys::symlink_metadata(&staged.path).is_ok_and(|it| it.len() > 0)
            }
            Self::Disk(_) => true,
            Self::Stream(_) => false,
            Self::Remote(upload) => upload.replaces,
        }
    }

    /// Has a regular file get `stamp` when it is committed.
    pub fn preserve(&mut self, stamp: Option<Preserved>) {
        if let Self::Staged(staged, _) = self {
            staged.stamp = stamp;
        }
    }

    /// The open file, unless the output is on a remote.
    pub fn file(&self) -> Option<&File> {
        match self {
            Self::Staged(staged, _) => Some(staged.file()),
            Self::Disk(FileWriter { file, .. }) | Self::Stream(StreamOutput { file, .. }) => {
                Some(file)
            }
            Self::Remote(_) => None,
        }
    }

    /// The name that the output gets when it is committed, if it gets one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Staged(staged, _) => Some(&staged.path),
            Self::Remote(upload) => Some(&upload.path),
            Self::Disk(_) | Self::Stream(_) => None,
        }
    }

    /// Whether this is a descriptor that leads to the file at `path`, as after `>path`.
    pub fn leads_to(&self, path: &Path) -> bool {
        matches!(self, Self::Stream(stream) if is_at(&stream.file, path).unwrap_or(false))
    }

    /// Replaces an error of writing with its real cause, if the output knows one.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self {
            Self::Stream(StreamOutput { met_binary: true, .. }) => {
                Failure::new("the output is a terminal, and the plaintext is not text")
                    .hint("redirect it, name a file with -o, or insist with -o -")
                    .into()
            }
            _ => error,
        }
    }

    pub fn sink(&mut self) -> &mut (dyn Sink + Send) {
        match self {
            Self::Staged(staged, _) => staged,
            Self::Disk(writer) => writer,
            Self::Stream(stream) => stream,
            Self::Remote(upload) => upload,
        }
    }
}
