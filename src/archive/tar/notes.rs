//! What `pack` says about members beyond tar's own fields. It uses pax comments, since other tars
//! ignore those in silence.

use super::pax;
use crate::archive::groups::MAX_NAME_LEN;
use crate::archive::member::{Member, ReadFault};

/// The comment of an entry that repeats a folder only to carry the index, and is no member.
pub(super) const CARRIER: &[u8] = b"aegisx carrier";

/// The comment in the first header of an archive that holds only the changes to a tree.
pub(super) const INCREMENTAL: &[u8] = b"aegisx incremental";

/// The comment in the last entry of a backup's night that lacks files.
pub(super) const INCOMPLETE: &[u8] = b"aegisx incomplete";

pub(super) fn push(records: &mut Vec<u8>, member: &Member) {
    let mut push = |note: &[u8]| pax::push(records, "comment", [b"aegisx ", note].concat());
    if let Some(name) = &member.attributes.group_name {
        push(&[b"group=", &name[..]].concat());
    }
    // bsdtar has a record for this, but GNU tar warns of it.
    if member.attributes.is_folder_link {
        push(b"link=folder");
    }
    if member.kept_changing {
        push(b"changed");
    }
    match member.previous {
        None => {}
        Some(ReadFault::Replaced) => push(b"previous=replaced"),
        Some(ReadFault::Changed) => push(b"previous=changed"),
        Some(ReadFault::Cut(len)) => push(format!("previous=cut:{len}").as_bytes()),
        Some(ReadFault::Lost) => push(b"previous=lost"),
    }
}

#[derive(Default)]
pub(super) struct Notes {
    pub group_name: Option<Vec<u8>>,
    pub is_folder_link: bool,
    pub kept_changing: bool,
    pub previous: Option<ReadFault>,
    pub is_carrier: bool,
    pub is_incremental: bool,
    pub is_incomplete: bool,
}

impl Notes {
    /// A comment may be anyone's, so one that is not understood is no error.
    pub fn take(&mut self, comment: &[u8]) {
        self.is_carrier |= comment == CARRIER;
        self.is_incremental |= comment == INCREMENTAL;
        self.is_incomplete |= comment == INCOMPLETE;
        match comment.strip_prefix(b"aegisx ").unwrap_or_default() {
            b"link=folder" => self.is_folder_link = true,
            b"changed" => self.kept_changing = true,
            b"previous=replaced" => self.previous = Some(ReadFault::Replaced),
            b"previous=changed" => self.previous = Some(ReadFault::Changed),
            b"previous=lost" => self.previous = Some(ReadFault::Lost),
            note => {
                if let Some(len) = note.strip_prefix(b"previous=cut:") {
                    self.previous = Some(pax::number(len).map_or(ReadFault::Lost, ReadFault::Cut));
                } else if let Some(name) = note.strip_prefix(b"group=") {
                    self.group_name = group_name(name);
                }
            }
        }
    }
}

pub(super) fn group_name(text: &[u8]) -> Option<Vec<u8>> {
    (1..=MAX_NAME_LEN).contains(&text.len()).then(|| text.to_vec())
}
