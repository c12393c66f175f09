//! The comment by which a member is found again after damage.
//!
//! A header block alone proves nothing, since a file in the archive may itself be a tar. So each
//! member that `pack` writes starts with a pax comment that holds the archive's random id and the
//! member's own offset. Neither is true of a tar within a member.

use anyhow::{Result, anyhow};

use super::block::BLOCK;

const START: &[u8] = b"52 comment=aegisx ";
const LEN: usize = 52;
pub(super) const BLANK: [u8; LEN] = [0; LEN];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marker(pub u64);

impl Marker {
    pub fn new() -> Result<Self> {
        getrandom::u64().map(Self).map_err(|error| anyhow!("no random bytes: {error}"))
    }

    /// Fills in the comment of the member whose `headers` go to `offset`.
    pub fn stamp(self, headers: &mut [u8], offset: u64) {
        headers[BLOCK..][..LEN].copy_from_slice(&self.record(offset));
    }

    fn record(self, offset: u64) -> Vec<u8> {
        [START, format!("{:016x} {offset:016x}\n", self.0).as_bytes()].concat()
    }

    /// The archive that these pax records claim to be in, if they are right about their `offset`.
    pub fn of(records: &[u8], offset: u64) -> Option<Self> {
        let id = str::from_utf8(records.strip_prefix(START)?.get(..16)?).ok()?;
        let marker = Self(u64::from_str_radix(id, 16).ok()?);
        records.starts_with(&marker.record(offset)).then_some(marker)
    }
}
