//! Parsers for the values of flags.

use std::time::Duration;

use crate::cipher::{Backend, Cipher, Family};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

const MAX_THREADS: usize = 1024;
const MAX_SEGMENT_SIZE: u64 = 16 << 20;
const MAX_BENCH_SIZE: u64 = 64 << 20;

/// Bytes, or a number with K, M, G or T as powers of 1,024.
pub(super) fn size(text: &str) -> Result<u64, String> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim_start().to_ascii_lowercase().as_str() {
        _ if digits.is_empty() => None,
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let shift =
        shift.ok_or("expected a whole number of bytes, or one with K, M, G or T, as in 64K")?;
    digits
        .parse::<u64>()
        .ok()
        .and_then(|number| number.checked_mul(1 << shift))
        .ok_or("too large".into())
}

pub(super) fn segment_size(text: &str) -> Result<usize, String> {
    match size(text)? {
        bytes @ 4096..=MAX_SEGMENT_SIZE if bytes.is_power_of_two() => Ok(bytes as usize),
        _ => Err("a segment size is a power of two from 4 KiB to 16 MiB".into()),
    }
}

pub(super) fn kdf_memory_kib(text: &str) -> Result<u32, String> {
    let kib =
        u32::try_from(size(text)?.div_ceil(1024)).map_err(|_| "Argon2 takes less than 4 TiB")?;
    if kib < 8 {
        Err("Argon2 needs at least 8 KiB; a bare number is bytes, so add a unit, as in 256M".into())
    } else {
        Ok(kib)
    }
}

pub(super) fn bench_size(text: &str) -> Result<usize, String> {
    match size(text)? {
        bytes @ 1..=MAX_BENCH_SIZE => Ok(bytes as usize),
        _ => Err("a message has 1 byte to 64 MiB".into()),
    }
}

pub(super) fn threads(text: &str) -> Result<usize, String> {
    match text.parse::<usize>() {
        Ok(count @ 1..) => Ok(count.min(MAX_THREADS)),
        _ => Err("expected a number from 1 up".into()),
    }
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let with_unit = |(unit, scale)| Some((text.strip_suffix(unit)?, scale));
    let units = [("ms", 1e-3), ("s", 1.0), ("m", 60.0)];
    let (number, scale) = units.into_iter().find_map(with_unit).unwrap_or((text, 1.0));
    let seconds = number
        .parse::<f64>()
        .ok()
        .map(|number| number * scale)
        .filter(|&seconds| seconds > 0.0 && seconds <= 3600.0);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, up to an hour, as in 2, 0.5s, 200ms or 5m".into())
}

pub(super) fn nu() -> impl TypedValueParser<Value = u8> {
    PossibleValuesParser::new(["1", "2", "4"]).try_map(|text| text.parse::<u8>())
}

/// A family, and ν if the name fixes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CipherName {
    pub family: Family,
    pub nu: Option<u8>,
}

pub(super) fn cipher(text: &str) -> Result<CipherName, String> {
    let lower = text.to_ascii_lowercase();
    let name = lower.strip_prefix("aegis-").or(lower.strip_prefix("aegis")).unwrap_or(&lower);
    let exact = Cipher::all().find(|cipher| cipher.to_string() == format!("aegis-{name}"));
    match (name, exact) {
        (_, Some(cipher)) => Ok(CipherName { family: cipher.family(), nu: Some(cipher.nu()) }),
        ("128x", _) => Ok(CipherName { family: Family::Aegis128X, nu: None }),
        ("256x", _) => Ok(CipherName { family: Family::Aegis256X, nu: None }),
        _ => Err("expected 256x, 128x, 128l, 128x2, 128x4, 256, 256x2 or 256x4".into()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BackendName {
    Auto,
    /// Only for `bench`.
    All,
    One(Backend),
}

impl clap::ValueEnum for BackendName {
    fn value_variants<'a>() -> &'a [Self] {
        use Backend::{Aesni, Neon, Soft, Vaes256, Vaes512};
        &[
            Self::Auto,
            Self::One(Vaes512),
            Self::One(Vaes256),
            Self::One(Aesni),
            Self::One(Neon),
            Self::One(Soft),
            Self::All,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Auto => PossibleValue::new("auto"),
            Self::All => PossibleValue::new("all").hide(true),
            Self::One(backend) => PossibleValue::new(backend.name()),
        })
    }
}
