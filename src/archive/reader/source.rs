//! One of the archives from which a night of a backup takes its members.

use std::ops::Range;

use anyhow::{Error, Result};

use super::pass::disagreement;
use crate::archive::index::{Entry, first_marker};
use crate::archive::member::Member;
use crate::archive::tar::{self, Marker};
use crate::report::failure::{self, Failure, FailureKind};

/// The earlier archives of a night's chain. An archive in a pipe has none.
pub(crate) trait Chain {
    /// Fails if the archive of this night is not there.
    fn check(&self, night: u64) -> Result<()>;

    fn open(&self, night: u64) -> Result<tar::Members<'_>>;
}

pub(crate) fn gone(night: u64) -> Failure {
    Failure::of_kind(FailureKind::Damaged, format!("the archive of night {night} is missing"))
        .hint("it belongs in the same folder as the later archives of its chain")
}

/// Opens the archive of `night`, which must have `marker`.
pub(super) fn open(chain: &dyn Chain, night: u64, marker: Marker) -> Result<tar::Members<'_>> {
    let mut tar = chain.open(night)?;
    // If the start is damaged, the marks of the members still show whose they are.
    if first_marker(tar.bytes()).is_ok_and(|found| found != Some(marker)) {
        let message = format!("another archive has taken the place of night {night}");
        return Err(Failure::of_kind(FailureKind::Damaged, message).into());
    }
    tar.expect_marker(marker);
    Ok(tar)
}

/// The part of a tar that is known to be unreadable. Without this, each member there would cost
/// another try, which in a compressed archive that is cut short means reading all of it.
#[derive(Default)]
pub(super) struct Damage(Option<(Range<u64>, Failure)>);

impl Damage {
    /// Notes that reading the member at `offset` has failed.
    pub fn note(&mut self, tar: &mut tar::Members, offset: u64, error: &Error) {
        let end = tar.bytes().past_damage().unwrap_or(u64::MAX);
        self.0 =
            Some((offset..end, Failure::of_kind(FailureKind::of(error), failure::message(error))));
    }

    /// Goes to the member that `entry` describes, and returns its header.
    pub fn read_header(&mut self, tar: &mut tar::Members, entry: &Entry) -> Result<Member> {
        if let Some((_, failure)) = self.0.as_ref().filter(|(lost, _)| lost.contains(&entry.offset))
        {
            return Err(failure.clone().into());
        }
        tar.seek(entry.offset);
        match tar.next_sound().inspect_err(|error| self.note(tar, entry.offset, error))? {
            Some(header) if tar.is_marked_at(entry.offset) && entry.agrees_with(&header) => {
                Ok(header)
            }
            _ => Err(disagreement(&entry.member.name)),
        }
    }
}
