//! Which source of the record each input belongs to.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::fs::paths::folder_of;
use crate::mirror_record::{Owner, Record};
use crate::select::{Found, Inventory, Origin};

/// A source is the folder from which the paths in the mirror start. So a file that is named has the
/// same source as when its folder is walked.
#[derive(Default)]
pub(super) struct Owners {
    of_trees: Vec<Owner>,
    of_list: Owner,
    /// By the folder that holds the file.
    of_named: HashMap<PathBuf, Owner>,
    /// All of those.
    pub all: HashSet<Owner>,
}

impl Owners {
    /// Finds the sources of `inventory` in the record, and adds those that are new.
    pub fn identify(inventory: &Inventory, host: u64, record: &mut Record) -> Self {
        let mut all = HashSet::new();
        let mut owner_of = |folder: &Path| {
            let spelled: PathBuf =
                std::path::absolute(folder).unwrap_or_default().components().collect();
            let resolved = folder.canonicalize().unwrap_or_else(|_| spelled.clone());
            let owner = record.owner(host, [&spelled, &resolved]);
            all.insert(owner);
            owner
        };
        let files = || {
            inventory.inputs.iter().filter_map(|found| match found {
                Found::File(path, origin) => Some((&**path, *origin)),
                Found::Job(_) => None,
            })
        };
        let mut owners = Self::default();
        let listed_trees =
            inventory.trees.iter().filter(|tree| tree.is_listed).map(|tree| &*tree.source);
        if let Some(listed) =
            files().filter(|it| it.1 == Origin::Listed).map(|it| it.0).chain(listed_trees).next()
        {
            owners.of_list = owner_of(Path::new(if listed.has_root() { "/" } else { "." }));
        }
        for tree in &inventory.trees {
            owners.of_trees.push(if tree.is_listed {
                owners.of_list
            } else {
                owner_of(&tree.source)
            });
        }
        for (path, _) in files().filter(|it| it.1 == Origin::Named) {
            owners
                .of_named
                .entry(folder_of(path).to_owned())
                .or_insert_with(|| owner_of(folder_of(path)));
        }
        Self { all, ..owners }
    }

    pub fn of(&self, origin: Origin, input: &Path) -> Owner {
        match origin {
            Origin::Walked(index) => self.of_tree(index),
            Origin::Listed => self.of_list,
            Origin::Named => self.of_named.get(folder_of(input)).copied().unwrap_or_default(),
        }
    }

    /// Without `--output-dir` there is no record, and all inputs have one owner.
    pub fn of_tree(&self, index: u32) -> Owner {
        self.of_trees.get(index as usize).copied().unwrap_or_default()
    }
}
