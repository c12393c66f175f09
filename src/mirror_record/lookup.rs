//! Finds the mirror that a file belongs to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::record::{Place, Record};
use crate::fs::paths::absolute_as_typed;
use crate::signature::MirrorPath;
use crate::state::table::Table;

/// For each folder that a run has looked at, its record if it is the top of a mirror.
#[derive(Default)]
pub(crate) struct Mirrors(Mutex<HashMap<PathBuf, Option<Record>>>);

impl Mirrors {
    /// Nothing, unless a mirror has written a file at `path`. An archive that only shares a
    /// mirror's folder is not part of it.
    pub fn path_of(&self, path: &Path) -> Option<MirrorPath> {
        self.search(&absolute_as_typed(path).ok()?)
            .or_else(|| self.search(&path.canonicalize().ok()?))
    }

    fn search(&self, path: &Path) -> Option<MirrorPath> {
        let mut records = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        path.ancestors().skip(1).find_map(|top| {
            let record = records.entry(top.to_owned()).or_insert_with(|| match Record::read(top) {
                Ok(Table::Sound(record)) => Some(record),
                _ => None,
            });
            let (record, within) = (record.as_ref()?, path.strip_prefix(top).ok()?);
            record.has_file_at(Place::of(within)).then(|| MirrorPath::new(record.id, within))
        })
    }
}
