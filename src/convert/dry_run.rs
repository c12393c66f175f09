//! The lines that a dry run prints.

use std::fmt;
use std::path::Path;

use crate::report::names::show;
use crate::select::{Direction, Job};

/// Something that a run would do.
pub(crate) enum Step<'a> {
    Convert(Direction, &'a Job),
    Remove(&'a Path),
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Convert(direction, job) => {
                let verb = if *direction == Direction::Encrypt { "encrypt" } else { "decrypt" };
                writeln!(f, "{verb} {} -> {}", job.name, job.target.name())
            }
            Self::Remove(path) => writeln!(f, "remove {}", show(path)),
        }
    }
}
