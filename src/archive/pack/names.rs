//! The names that an archive would list.

use anyhow::{Context, Result};

use super::log::Remark;
use super::own_files::OwnFiles;
use super::roots::Trees;
use super::source::Source;
use super::walk::Walk;
use crate::archive::member::{Kind, shown};
use crate::report::names::show;

impl Trees {
    /// What an archive of them would list, each name with whether it counts as content, and why it
    /// would lack the rest.
    pub fn names(&self, own_files: OwnFiles) -> impl Iterator<Item = Result<(String, bool)>> {
        Walk::new(self).filter_map(move |entry| match Source::open(&entry, &own_files) {
            Ok(Source { member, is_content, .. }) => {
                let slash = if member.kind == Kind::Folder { "/" } else { "" };
                Some(Ok((shown(&member.name) + slash, is_content)))
            }
            Err(Remark::Unreadable(error)) => Some(Err(error).context(show(&entry.path))),
            Err(_) => None,
        })
    }
}
