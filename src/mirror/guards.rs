//! The guards of `--delete`: whether the files that have no input left may really go.

/// A mirror of at most this many files may lose any share of them.
const A_FEW: usize = 5;

/// An output whose input is gone.
#[derive(Clone, Copy)]
pub(super) struct Due {
    pub is_under_lost_mount_point: bool,
    pub successor: Successor,
}

/// Whether a new input has the time of the old one, as it does after a rename.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Successor {
    None,
    Stored,
    /// So the old output may be the only copy of that input.
    NotStored,
}

/// What one tree has tonight.
pub(super) struct TreeFacts {
    pub has_inputs: bool,
    /// How many of its inputs had an output before tonight.
    pub staying: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Delete,
    SuccessorNotStored,
    MountPointIsGone,
    SourceIsEmpty,
    OverHalf,
    OverLimit,
}

/// The verdict on each of one tree's files. `limit` is `--max-delete`, and `all_due` counts every tree.
pub(super) fn judge(
    due: &[Due],
    tree: &TreeFacts,
    limit: Option<usize>,
    all_due: usize,
) -> Vec<Verdict> {
    let lost = due
        .iter()
        .filter(|it| it.successor == Successor::None && !it.is_under_lost_mount_point)
        .count();
    let before = tree.staying + due.len();
    let verdict = |file: &Due| match limit {
        Some(limit) if all_due > limit => Verdict::OverLimit,
        Some(_) => Verdict::Delete,
        None if file.is_under_lost_mount_point => Verdict::MountPointIsGone,
        None if !tree.has_inputs => Verdict::SourceIsEmpty,
        None if before > A_FEW && 2 * lost > before => Verdict::OverHalf,
        None if file.successor == Successor::NotStored => Verdict::SuccessorNotStored,
        None => Verdict::Delete,
    };
    due.iter().map(verdict).collect()
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    const GONE: Due = Due { is_under_lost_mount_point: false, successor: Successor::None };
    const RENAMED: Due = Due { successor: Successor::Stored, ..GONE };
    const UNMOUNTED: Due = Due { is_under_lost_mount_point: true, ..GONE };

    fn verdicts(due: &[Due], staying: usize, limit: Option<usize>) -> Vec<Verdict> {
        let mut verdicts = judge(due, &TreeFacts { has_inputs: true, staying }, limit, due.len());
        verdicts.dedup();
        verdicts
    }

    #[test]
    fn a_mirror_of_more_than_a_few_files_never_loses_over_half() {
        assert_eq!(verdicts(&[GONE; 4], 1, None), [Delete]);
        assert_eq!(verdicts(&[GONE; 5], 1, None), [OverHalf]);
        assert_eq!(verdicts(&[GONE; 5], 5, None), [Delete]);
        assert_eq!(verdicts(&[GONE; 6], 5, None), [OverHalf]);
        assert_eq!(
            judge(&[GONE], &TreeFacts { has_inputs: false, staying: 0 }, None, 1),
            [SourceIsEmpty]
        );
    }

    #[test]
    fn a_renamed_file_is_no_loss_once_it_is_stored() {
        assert_eq!(verdicts(&[RENAMED; 50], 0, None), [Delete]);
        let failed = Due { successor: Successor::NotStored, ..GONE };
        assert_eq!(verdicts(&[RENAMED, failed], 0, None), [Delete, SuccessorNotStored]);
    }

    #[test]
    fn a_missing_disk_holds_back_only_its_own_files() {
        let due = [[UNMOUNTED; 50].as_slice(), &[GONE]].concat();
        assert_eq!(verdicts(&due, 3, None), [MountPointIsGone, Delete]);
    }

    #[test]
    fn a_limit_replaces_the_guards_and_deletes_all_or_nothing() {
        assert_eq!(verdicts(&[UNMOUNTED; 50], 0, Some(50)), [Delete]);
        assert_eq!(verdicts(&[GONE; 2], 100, Some(1)), [OverLimit]);
    }
}
