//! Bech32 as age uses it: BIP 173 with no length limit, and never Bech32m.

use std::ops::RangeInclusive;

use bech32::primitives::decode::CheckedHrpstring;
use bech32::{Bech32, ByteIterExt, Checksum, Fe32IterExt, Hrp};
use zeroize::Zeroizing;

enum Unlimited {}

impl Checksum for Unlimited {
    type MidstateRepr = <Bech32 as Checksum>::MidstateRepr;
    type CorrectionField = <Bech32 as Checksum>::CorrectionField;
    const ROOT_GENERATOR: Self::CorrectionField = Bech32::ROOT_GENERATOR;
    const ROOT_EXPONENTS: RangeInclusive<usize> = Bech32::ROOT_EXPONENTS;
    const CODE_LENGTH: usize = usize::MAX;
    const CHECKSUM_LENGTH: usize = Bech32::CHECKSUM_LENGTH;
    const GENERATOR_SH: [u32; 5] = Bech32::GENERATOR_SH;
    const TARGET_RESIDUE: u32 = Bech32::TARGET_RESIDUE;
}

/// Encodes `data` in the letter case of `prefix`, which ends with the separator `1`.
pub(crate) fn encode(prefix: &str, data: &[u8]) -> Zeroizing<String> {
    let hrp = Hrp::parse_unchecked(&prefix[..prefix.len() - 1]);
    let mut text = Zeroizing::new(String::with_capacity(prefix.len() + 2 * data.len() + 6));
    text.extend(data.iter().copied().bytes_to_fes().with_checksum::<Unlimited>(&hrp).chars());
    if prefix.starts_with(char::is_uppercase) {
        text.make_ascii_uppercase();
    }
    text
}

/// Refuses what is not Bech32, whatever its prefix and its data are.
pub(super) fn check(text: &str) -> Result<CheckedHrpstring<'_>, &'static str> {
    if text.contains(char::is_uppercase) && text.contains(char::is_lowercase) {
        return Err("it mixes upper and lower case");
    }
    CheckedHrpstring::new::<Unlimited>(text).map_err(|_| "its checksum is wrong")
}

/// The `len` bytes that `text` holds under `prefix`, or why it doesn't.
pub(super) fn decode(
    prefix: &str,
    len: usize,
    text: &str,
) -> Result<Zeroizing<Vec<u8>>, &'static str> {
    let expected_len = prefix.len() + (8 * len).div_ceil(5) + Unlimited::CHECKSUM_LENGTH;
    if text.len() < expected_len {
        return Err("it is too short");
    }
    if text.len() > expected_len {
        return Err("it is too long");
    }
    let checked = check(text)?;
    let mut data = Zeroizing::new(Vec::with_capacity(text.len()));
    data.extend(checked.byte_iter());
    // One key has one spelling: this refuses another prefix, and stray bits after the data.
    if !encode(prefix, &data).eq_ignore_ascii_case(text) {
        return Err("it is not encoded as a key is");
    }
    Ok(data)
}

/// Whether `text` starts with `prefix`, in either letter case.
pub(super) fn has_prefix(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
