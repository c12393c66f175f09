//! The errors of a tar that cannot be read.

use crate::report::failure::{Failure, FailureKind};

pub(crate) fn not_a_tar() -> Failure {
    Failure::new("its plaintext is not a tar archive").hint("`aegisx decrypt` gets it as it is")
}

/// The file is authentic, so whatever wrote the tar is at fault.
pub(super) fn malformed(what: &str) -> Failure {
    Failure::of_kind(FailureKind::Damaged, format!("malformed tar: {what}"))
}

pub(super) fn over_limit(what: &str) -> Failure {
    Failure::of_kind(FailureKind::Unsupported, format!("over a limit: {what}"))
}
