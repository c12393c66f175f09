//! The names and flags that the text and the JSON have in common.

use crate::bench::findings::Findings;
use crate::bench::measure::Case;
use crate::cipher::{Cipher, Family};
use crate::format::Argon2Cost;

pub(super) fn family_name(family: Family) -> &'static str {
    if family == Family::Aegis128X { "128x" } else { "256x" }
}

pub(super) fn short_name(cipher: Cipher) -> String {
    cipher.to_string().trim_start_matches("aegis-").to_owned()
}

/// The flags with which `encrypt` uses the cipher and the backend of `case`.
pub(super) fn cipher_flags(findings: &Findings, case: Case) -> String {
    let is_default = case.backend == findings.backends[0];
    let backend = if is_default { String::new() } else { format!(" --backend {}", case.backend) };
    format!("--cipher {}{backend}", short_name(case.cipher))
}

pub(super) fn kdf_flags(Argon2Cost { memory_kib, passes, lanes }: Argon2Cost) -> String {
    format!("--kdf-memory {}M --kdf-passes {passes} --kdf-lanes {lanes}", memory_kib >> 10)
}
