//! Exit codes.

use crate::report::Reporter;
use crate::report::failure::{self, FailureKind};
use crate::sys;

pub(crate) fn exit_code(kind: FailureKind) -> u8 {
    match kind {
        FailureKind::Other => 1,
        FailureKind::Usage => 2,
        FailureKind::WrongKey => 3,
        FailureKind::Damaged => 4,
        FailureKind::Unsupported => 5,
        FailureKind::DataLost => 6,
        FailureKind::Signature => 7,
        FailureKind::Differs => 8,
    }
}

/// The code of a run that went on to its end, whatever failed on the way.
///
/// Among files the lowest code wins. Among the members of an archive the highest does, since damage
/// makes other members fail too, and must not hide behind them. A difference counts only if nothing
/// has failed, since the list of differences may otherwise be incomplete.
pub(super) fn of_tally(reporter: &Reporter, are_members: bool) -> u8 {
    let mut failures = reporter.failures();
    if failures.len() > 1 {
        failures.remove(&FailureKind::Differs);
    }
    let deciding = if are_members { failures.last() } else { failures.first() };
    deciding.copied().map_or(0, exit_code)
}

/// Reports the error that ends the run, and returns its code. A closed pipe ends the run by that
/// signal instead.
pub(super) fn fail(error: &anyhow::Error, reporter: &Reporter) -> u8 {
    if failure::is_closed_pipe(error) {
        sys::die_by_closed_pipe();
    }
    reporter.sum_up_errors();
    reporter.explain(error);
    exit_code(FailureKind::of(error))
}
