//! Pax records: `LENGTH KEY=VALUE` and a newline, where the value may hold any byte.

use std::io::Write;

use super::errors::malformed;
use crate::report::failure::Failure;
use crate::sys::Time;

pub(super) const XATTR: &[u8] = b"SCHILY.xattr.";
const SECOND: u32 = 1_000_000_000;

pub(super) fn push(records: &mut Vec<u8>, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
    let (key, value) = (key.as_ref(), value.as_ref());
    let rest = key.len() + value.len() + 3;
    let digits = |len: usize| len.ilog10() as usize + 1;
    let _ = write!(records, "{} ", rest + digits(rest + digits(rest)));
    [key, b"=", value, b"\n"].iter().for_each(|part| records.extend_from_slice(part));
}

/// Shows `visit` each key and its value.
pub(super) fn parse<'a>(
    mut records: &'a [u8],
    mut visit: impl FnMut(&'a [u8], &'a [u8]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let split = |records: &'a [u8]| {
        let space = memchr::memchr(b' ', records)?;
        let (record, rest) = records.split_at_checked(number(&records[..space]).ok()?)?;
        let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let equals = memchr::memchr(b'=', pair)?;
        Some((&pair[..equals], &pair[equals + 1..], rest))
    };
    while records.first().is_some_and(|&byte| byte != 0) {
        let (key, value, rest) = split(records).ok_or_else(|| malformed("a bad pax record"))?;
        visit(key, value)?;
        records = rest;
    }
    Ok(())
}

pub(super) fn number<T: std::str::FromStr>(text: &[u8]) -> Result<T, Failure> {
    let digits = str::from_utf8(text).ok().filter(|text| !text.starts_with(['+', '-']));
    digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| malformed("a bad number"))
}

pub(super) fn format_time(Time { seconds, nanos }: Time) -> String {
    match (seconds, nanos) {
        (_, 0) => seconds.to_string(),
        (0.., _) => format!("{seconds}.{nanos:09}"),
        _ => format!("-{}.{:09}", -(seconds + 1), SECOND - nanos),
    }
}

pub(super) fn parse_time(text: &[u8]) -> Result<Time, Failure> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let mut halves = digits.splitn(2, |&byte| byte == b'.');
    let seconds: i64 = number(halves.next().unwrap_or_default())?;
    let mut fraction = [b'0'; 9];
    fraction.iter_mut().zip(halves.next().unwrap_or_default()).for_each(|(to, from)| *to = *from);
    Ok(match (digits.len() < text.len(), number(&fraction)?) {
        (false, nanos) => Time { seconds, nanos },
        (true, 0) => Time { seconds: -seconds, nanos: 0 },
        (true, nanos) => Time { seconds: -seconds - 1, nanos: SECOND - nanos },
    })
}

/// A key cannot hold `=`, so GNU tar escapes that, and the escape.
pub(super) fn xattr_key(name: &[u8]) -> Vec<u8> {
    let mut key = XATTR.to_vec();
    for &byte in name {
        match byte {
            b'=' => key.extend(b"%3D"),
            b'%' => key.extend(b"%25"),
            _ => key.push(byte),
        }
    }
    key
}

/// bsdtar escapes more.
pub(super) fn xattr_name(mut escaped: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    while let [first, rest @ ..] = escaped {
        let code = rest.get(..2).filter(|code| code.iter().all(u8::is_ascii_hexdigit));
        let code = code.filter(|_| *first == b'%').and_then(|code| str::from_utf8(code).ok());
        let byte = code.and_then(|code| u8::from_str_radix(code, 16).ok());
        name.push(byte.unwrap_or(*first));
        escaped = &rest[if byte.is_some() { 2 } else { 0 }..];
    }
    name
}
