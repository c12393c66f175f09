//! Counts the hard links of a file that a run reaches. Each of them is rekeyed in its turn.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::select::Job;
use crate::sys::{self, FileId, Metadata};

pub(super) struct HardLinks<'a> {
    jobs: &'a [Job],
    /// The run's names for each file with several links. It is filled when the first of those is met.
    names: OnceCell<HashMap<FileId, HashSet<PathBuf>>>,
}

impl<'a> HardLinks<'a> {
    pub fn of(jobs: &'a [Job]) -> Self {
        Self { jobs, names: OnceCell::new() }
    }

    /// Whether the run misses some of the `links` names of `file`.
    pub fn misses_some(&self, links: u64, file: &Metadata) -> bool {
        let named = || FileId::of(file).and_then(|id| self.names().get(&id)).map(HashSet::len);
        links > 1 && (named().unwrap_or(1) as u64) < links
    }

    fn names(&self) -> &HashMap<FileId, HashSet<PathBuf>> {
        let linked = |job: &Job| {
            let path = job.path.as_deref()?;
            let metadata = sys::metadata(path).ok().filter(|it| sys::link_count(it) > 1)?;
            Some((FileId::of(&metadata)?, path.canonicalize().unwrap_or_else(|_| path.into())))
        };
        self.names.get_or_init(|| {
            let mut names = HashMap::<_, HashSet<_>>::new();
            for (id, path) in self.jobs.iter().filter_map(linked) {
                names.entry(id).or_default().insert(path);
            }
            names
        })
    }
}
