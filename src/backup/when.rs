//! `--at`: which night is meant.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::names::ArchiveName;

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    Number(u64),
    /// In seconds since 1970.
    Time(i64),
}

impl When {
    pub(super) fn is_not_before(self, night: ArchiveName) -> bool {
        match self {
            Self::Number(number) => night.number <= number,
            Self::Time(time) => night.time <= time,
        }
    }
}

impl FromStr for When {
    type Err = &'static str;

    /// A date means its end. Like a time with no offset, it is in the local time zone.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            // As a number, such a date would silently mean the newest night.
            let is_like_date = text.len() == 8 && text.parse::<Date>().is_ok();
            return text.parse().ok().filter(|_| !is_like_date).map(Self::Number).ok_or(EXPECTED);
        }
        let local = || {
            let time = match text.len() <= "2026-12-28".len() {
                true => text.parse::<Date>()?.at(23, 59, 59, 0),
                false => text.parse::<DateTime>()?,
            };
            time.to_zoned_datetime(TimeZone::system()).map(|time| time.timestamp())
        };
        let time = text.parse::<Timestamp>().or_else(|_| local()).map_err(|_| EXPECTED)?;
        Ok(Self::Time(time.as_second()))
    }
}

const EXPECTED: &str = "expected the number of a night, a date such as 2026-12-28, or a time such as 2026-12-28T14:00:00Z";

/// In RFC 3339, in UTC.
pub(crate) fn format_time(seconds: i64) -> String {
    Timestamp::from_second(seconds).unwrap_or_default().to_string()
}
