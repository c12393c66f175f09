//! `--at`: which night is meant.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    Number(u64),
    /// In seconds since 1970.
    Time(i64),
}

impl FromStr for When {
    type Err = &'static str;

    /// A date means its end. Like a time with no offset, it is in the local time zone.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().map(Self::Number).map_err(|_| EXPECTED);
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
