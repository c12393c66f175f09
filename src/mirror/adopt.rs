//! Makes files a mirror's own that its record does not list.

use std::collections::HashMap;

use super::mirror::Mirror;
use super::on_disk::{encrypted_files, walk_mirror};
use super::survey::{Inputs, Look, Occupant, Status};
use crate::mirror_record::{Claim, Owner, Ownership};
use crate::report::names::count;

/// `--adopt`: claims every encrypted file and every folder in the mirrors of the folders that are named.
pub(super) fn adopt_trees(mirror: &mut Mirror, inputs: &Inputs) {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for (tree, index) in inputs.inventory.trees.iter().zip(0..).filter(|(tree, _)| !tree.is_listed)
    {
        let (Some(top), owner) = (&tree.mirror, mirror.owners.of_tree(index)) else { continue };
        for entry in walk_mirror(top).filter(|entry| entry.file_type().is_dir()) {
            folders.push((mirror.place(entry.path()), owner, false));
        }
        for (path, tag, metadata) in encrypted_files(top) {
            files.push(Claim::file(mirror.place(&path), owner, tag, metadata.modified().ok()));
        }
    }
    mirror.record.claim_files(files);
    mirror.record.adopt_folders(folders);
}

/// Decides about the encrypted files that lie where tonight's outputs go. `--adopt` takes them all.
/// Otherwise they are taken only on a source's first night, and only if they show that they were made
/// from it, as those do of a mirror that release 0.1 made with no record.
pub(super) fn adopt_occupants(
    mirror: &Mirror,
    inputs: &Inputs,
    looks: &mut [Look],
    is_asked: bool,
) {
    let mut by_owner = HashMap::<Owner, Candidates>::new();
    for (index, look) in looks.iter_mut().enumerate() {
        let (Status::Changed(change), Some((path, origin))) =
            (&mut look.status, inputs.file(index))
        else {
            continue;
        };
        let candidates = by_owner.entry(mirror.owners.of(origin, path)).or_default();
        candidates.input_count += 1;
        let is_candidate = |it: &&mut Occupant| is_asked || it.ownership == Ownership::Unrecorded;
        candidates.occupants.extend(change.occupant.as_mut().filter(is_candidate));
    }
    for (owner, mut candidates) in by_owner {
        if is_asked || candidates.are_made_from_inputs() && mirror.is_first_night_of(owner) {
            candidates
                .occupants
                .iter_mut()
                .for_each(|occupant| occupant.ownership = Ownership::Own);
            let files = count(candidates.occupants.len() as u64, "earlier output");
            mirror.reporter.detail(format_args!("took over {files}"));
        }
    }
}

#[derive(Default)]
struct Candidates<'a> {
    input_count: usize,
    occupants: Vec<&'a mut Occupant>,
}

impl Candidates<'_> {
    /// A few files may agree by chance, so most must, and they must stand for a good part of the source.
    /// Sizes count where a copy has lost the times.
    fn are_made_from_inputs(&self) -> bool {
        let is_enough = |agreeing: usize| {
            2 * agreeing >= self.occupants.len() && 4 * agreeing >= self.input_count
        };
        let by_time = self.occupants.iter().filter(|it| it.has_input_time).count();
        let by_size = self.occupants.iter().filter(|it| it.has_input_size).count();
        is_enough(by_time) || by_size >= 3 && is_enough(by_size)
    }
}
