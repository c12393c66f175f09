//! Guesses whether the input of an old output was renamed, and not deleted.
//!
//! A rename keeps a file's time, and its output has that time too.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::SystemTime;

use super::guards::Successor;
use super::on_disk::data_len_at;
use super::survey::Look;
use crate::fs::stamp::has_time;
use crate::sys::Metadata;

/// The time, the size and the index of an input.
type Input = (SystemTime, u64, usize);

/// The inputs that have changed tonight. One that is stored stands for at most one old output.
pub(super) struct Successors {
    stored: BTreeSet<Input>,
    not_stored: BTreeSet<Input>,
    is_compressed: bool,
}

impl Successors {
    pub fn new(looks: &[Look], is_stored: &[bool], is_compressed: bool) -> Self {
        let describe = |(index, look): (usize, &Look)| {
            let change = look.change()?;
            Some((change.input_time?, change.input_len, index))
        };
        let changed = looks.iter().enumerate().filter_map(describe);
        let (mut stored, not_stored): (BTreeSet<_>, _) = changed.partition(|it| is_stored[it.2]);
        stored.retain(|it| !looks[it.2].has_own_output());
        Self { stored, not_stored, is_compressed }
    }

    /// The successor of the output at `path`.
    pub fn take(&mut self, path: &Path, output: &Metadata) -> Successor {
        // An unpacked tree may have one time for all its files, so the size counts too where it shows.
        let len = (!self.is_compressed && !self.not_stored.is_empty())
            .then(|| data_len_at(path))
            .flatten();
        // Any of the outputs that fit may be the renamed one, so all of them stay.
        if find(&self.not_stored, output, len).is_some() {
            return Successor::NotStored;
        }
        match find(&self.stored, output, None).is_some_and(|input| self.stored.remove(&input)) {
            true => Successor::Stored,
            false => Successor::None,
        }
    }
}

fn find(inputs: &BTreeSet<Input>, output: &Metadata, len: Option<u64>) -> Option<Input> {
    // The mirror's file system may have rounded the time either way.
    let start = (output.modified().ok()?, 0, 0);
    let is_near = |input: &&Input| has_time(output, input.0);
    let mut near = inputs
        .range(start..)
        .take_while(is_near)
        .chain(inputs.range(..start).rev().take_while(is_near));
    near.find(|input| len.is_none_or(|len| len == input.1)).copied()
}
