//! Reads a run of small files, which is work for any thread.

use std::ops::Range;
use std::path::PathBuf;

use super::data::{Data, Reading};
use super::log::{IsContent, Remark};
use super::source::{Known, OpenEntry};
use super::walk::{Entry, Place};
use crate::archive::member::Member;
use crate::archive::tar::write_headers;
use crate::error::Result;
use crate::io::Buffer;
use crate::state::InputPrint;

const MAX_ENTRIES: usize = 128;
/// Each folder stays open until its batch is done.
const MAX_FOLDERS: usize = 8;
/// Once a batch holds this many bytes, its other files are read in their turn.
const MAX_LEN: usize = 1 << 20;

/// What became of one entry of a batch.
pub(super) enum Part {
    /// A whole member, in this range of the batch's bytes.
    Ready {
        range: Range<usize>,
        member: Member,
        is_named: bool,
        path: PathBuf,
        is_content: IsContent,
        print: Option<InputPrint>,
    },
    /// A member that an earlier archive of the backup holds.
    Unchanged(Entry, Box<OpenEntry>),
    /// A file that must be read in its turn: it is large, or may be a link to an earlier one.
    Later(Entry),
    /// A file that has changed while it was read, and gets a second reading in its turn.
    Again(Entry),
    Remark(PathBuf, Remark),
}

#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Buffer,
    pub parts: std::vec::IntoIter<Part>,
}

/// Takes the entries for one batch from `walk`.
pub(super) fn next_entries(walk: &mut impl Iterator<Item = Entry>) -> Vec<Entry> {
    let (mut entries, mut folders, mut last) = (Vec::new(), 0, std::ptr::null());
    while entries.len() < MAX_ENTRIES
        && folders < MAX_FOLDERS
        && let Some(entry) = walk.next()
    {
        if let Place::In { folder, .. } | Place::Folder(folder) = &entry.place {
            let folder = std::sync::Arc::as_ptr(folder);
            folders += usize::from(std::mem::replace(&mut last, folder) != folder);
        }
        entries.push(entry);
    }
    entries
}

pub(super) fn read(entries: Vec<Entry>, known: &Known, mut bytes: Buffer) -> Result<Batch> {
    let mut parts = Vec::new();
    bytes.clear();
    for entry in entries {
        let mut source = match (bytes.len() < MAX_LEN).then(|| OpenEntry::open(&entry, known)) {
            Some(Ok(source)) if source.earlier.is_some() && !source.has_other_names() => {
                parts.push(Part::Unchanged(entry, Box::new(source)));
                continue;
            }
            Some(Ok(source)) if can_be_read_ahead(&source) => source,
            // The packer has the walk look for its new name, or enter it.
            Some(Err(Remark::Vanished | Remark::BecameFolder)) => {
                parts.push(Part::Later(entry));
                continue;
            }
            Some(Err(remark)) => {
                parts.push(Part::Remark(entry.path, remark));
                continue;
            }
            _ => {
                parts.push(Part::Later(entry));
                continue;
            }
        };
        source.take_print(&entry.path, known);
        let data = Data::new(source);
        if !data.source.is_small() {
            parts.push(Part::Later(entry));
            continue;
        }
        let (start, is_content) = (bytes.len(), data.source.is_content);
        write_headers(&data.source.member, &mut bytes)?;
        let (source, reading) = data.read_all(&mut bytes)?;
        if let Reading::Sound | Reading::Grew = reading {
            let (member, is_named) = (source.member.clone(), entry.is_named);
            let print = source.print.filter(|_| matches!(reading, Reading::Sound));
            parts.extend(reading.remarks(source).map(|it| Part::Remark(entry.path.clone(), it)));
            parts.push(Part::Ready {
                range: start..bytes.len(),
                member,
                is_named,
                path: entry.path,
                is_content,
                print,
            });
            continue;
        }
        bytes.truncate(start);
        parts.push(match reading {
            Reading::Failed(error) => Part::Remark(entry.path, Remark::Unreadable(error)),
            _ => Part::Again(entry),
        });
    }
    Ok(Batch { bytes, parts: parts.into_iter() })
}

fn can_be_read_ahead(source: &OpenEntry) -> bool {
    source.is_small() && !source.has_other_names() && !source.status.may_have_holes()
}
