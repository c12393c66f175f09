//! The names in a backup's folder. They are all that can be known of it without a key.
//!
//! ```text
//! 000001-5c1e0a7d93b2f046/000001-20261228T020000Z.full.tar.zst.aegisx
//! 000001-5c1e0a7d93b2f046/000002-20261229T020000Z.tar.zst.aegisx
//! 000001-5c1e0a7d93b2f046/000003-20261230T020000Z.incomplete.tar.zst.aegisx
//! ```

use std::fmt;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";
/// No backup gets this far, and so no sum of numbers overflows.
const MAX_NUMBER: u64 = 1 << 48;

/// What all the chains of one backup share: a random salt, and a hash of that and the backup's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tag(pub u64);

impl Tag {
    pub fn new(salt: u32, name: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key("aegisx v1 backup name");
        let hash = hasher.update(&salt.to_be_bytes()).update(name).finalize();
        Self(
            u64::from(salt) << 32 | u64::from(u32::from_be_bytes(hash.as_bytes().as_chunks().0[0])),
        )
    }

    pub fn is_of(self, name: &[u8]) -> bool {
        self == Self::new((self.0 >> 32) as u32, name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChainName {
    /// The number of its full archive.
    pub first: u64,
    pub tag: Tag,
}

impl ChainName {
    pub fn parse(text: &str) -> Option<Self> {
        let (first, tag) = text.split_once('-')?;
        let name = Self { first: number(first)?, tag: Tag(u64::from_str_radix(tag, 16).ok()?) };
        (name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for ChainName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06}-{:016x}", self.first, self.tag.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ArchiveName {
    pub number: u64,
    /// When the night began, in seconds since 1970.
    pub time: i64,
    pub is_full: bool,
    pub is_complete: bool,
    pub is_compressed: bool,
}

impl ArchiveName {
    /// The name that `text` starts with, and the rest, such as `.parity`.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (stem, marks) = text.split_once('.')?;
        let (digits, time) = stem.split_once('-')?;
        let time =
            DateTime::strptime(TIME_FORMAT, time).ok()?.to_zoned_datetime(TimeZone::UTC).ok()?;
        let has = |mark| marks.split('.').any(|it| it == mark);
        let name = Self {
            number: number(digits)?,
            time: time.timestamp().as_second(),
            is_full: has("full"),
            is_complete: !has("incomplete"),
            is_compressed: has("zst"),
        };
        Some((name, text.strip_prefix(&name.to_string())?))
    }

    /// The name of the empty file that marks this night as incomplete on a remote.
    pub fn mark_of_incomplete(self) -> String {
        format!("{self}{INCOMPLETE_MARK}")
    }
}

/// No word between two dots, so that it does not change the name that it follows.
pub(super) const INCOMPLETE_MARK: &str = ".is-incomplete";

impl fmt::Display for ArchiveName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Timestamp::from_second(self.time).unwrap_or_default().strftime(TIME_FORMAT);
        let word = |is_there, word| if is_there { word } else { "" };
        let (full, incomplete) =
            (word(self.is_full, ".full"), word(!self.is_complete, ".incomplete"));
        let zstd = word(self.is_compressed, ".zst");
        write!(f, "{:06}-{time}{full}{incomplete}.tar{zstd}.aegisx", self.number)
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|number| (1..MAX_NUMBER).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_a_backup_gives_are_taken() {
        let text = "000012-20010909T014640Z.full.incomplete.tar.zst.aegisx.parity";
        let expected = ArchiveName {
            number: 12,
            time: 1_000_000_000,
            is_full: true,
            is_complete: false,
            is_compressed: true,
        };
        assert_eq!(ArchiveName::parse(text), Some((expected, ".parity")));
        for text in [
            "12-20010909T014640Z.tar.aegisx",
            "000000-20010909T014640Z.tar.aegisx",
            "000012-20010909T014640Z.x.tar.aegisx",
        ] {
            assert_eq!(ArchiveName::parse(text), None);
        }
        assert_eq!(
            ChainName::parse("1000000-00000000000000ff"),
            Some(ChainName { first: 1_000_000, tag: Tag(255) })
        );
        assert_eq!(ChainName::parse("2026-12"), None);
    }
}
