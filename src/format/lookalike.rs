//! Names the things that people mistake for an aegisx file.

use crate::error::{Error, OtherTool};

pub(crate) const LINE_ENDS: &str = "it was one, until a text-mode transfer converted its line ends (CRLF); copy the original again as binary, or send it with armor";
const UTF16: &str = "it was one, until it was converted to UTF-16, as by > in Windows PowerShell; copy the original again as binary, or send it with armor";
const TEXT: &str = "it was one, until it was converted to a text encoding; copy the original again as binary, or send it with armor";

const SIGNATURES: [(&[u8], &str); 3] = [
    (super::PARITY_MAGIC, "it is the parity file of one"),
    (b"\x89AEGISX\r\r\n", LINE_ENDS),
    (b"\x89AEGISX\n\x1a", LINE_ENDS),
];

const TOOL_SIGNATURES: [(&[u8], OtherTool); 6] = [
    (b"age-encryption.org/", OtherTool::Age),
    (b"-----BEGIN AGE ENCRYPTED FILE-----", OtherTool::Age),
    (b"-----BEGIN PGP MESSAGE-----", OtherTool::Gpg),
    (b"Salted__", OtherTool::OpenSsl),
    (b"U2FsdGVkX1", OtherTool::OpenSsl),
    (b"\0GITCRYPT\0", OtherTool::GitCrypt),
];

/// The error for an input that starts with `start`, and not with the magic. `guess` says what the
/// input is if its start does not.
pub(crate) fn not_aegisx(start: &[u8], guess: Option<&'static str>) -> Error {
    match (lookalike(start), other_tool(start)) {
        (None, Some(tool)) => Error::EncryptedByOtherTool(tool),
        (what, _) => Error::NotAegisx(what.or(guess)),
    }
}

/// Says so if `start` is empty, or that of a parity file, or that of a file that was mangled as text.
pub(crate) fn lookalike(start: &[u8]) -> Option<&'static str> {
    let has_early = |needle: &[u8], within: usize| {
        memchr::memmem::find(&start[..start.len().min(within + needle.len())], needle).is_some()
    };
    if start.is_empty() {
        Some("it is empty")
    } else if let Some((_, what)) =
        SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature))
    {
        Some(what)
    } else if start.starts_with(b"\x89AEGISX\r\n\x1a\r\n") {
        Some(LINE_ENDS)
    } else if has_early(b"A\0E\0G\0I\0S\0X", 5) {
        Some(UTF16)
    } else if has_early(b"AEGISX\r\n\x1a", 6) && start[0] != 0x89 && start.get(1) != Some(&b'A') {
        Some(TEXT)
    } else {
        None
    }
}

/// The tool that encrypted the input that starts with `start`, if that is one of the well-known.
pub(crate) fn other_tool(start: &[u8]) -> Option<OtherTool> {
    let signed = TOOL_SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
    signed.map(|&(_, tool)| tool).or(starts_openpgp_message(start).then_some(OtherTool::Gpg))
}

/// Whether `start` is a packet that carries a message's key (RFC 9580, sections 5.1 and 5.3).
fn starts_openpgp_message(start: &[u8]) -> bool {
    let (tag, length_bytes) = match *start {
        [first @ 0x80..=0xbf, ..] => ((first >> 2) & 0x0f, 1 << (first & 3)),
        [first @ 0xc0..=0xff, 0..=191, ..] => (first & 0x3f, 1),
        [first @ 0xc0..=0xff, 192..=223, ..] => (first & 0x3f, 2),
        _ => return false,
    };
    matches!((tag, start.get(1 + length_bytes)), (1, Some(3 | 6)) | (3, Some(4..=6)))
}

pub(crate) const RANDOM_SAMPLE_LEN: usize = 256;

/// Tells ciphertext from zeros, fill and text in any script. It errs less than once in 10^9 times.
pub(crate) fn looks_random(sample: &[u8; RANDOM_SAMPLE_LEN]) -> bool {
    let high = sample.iter().filter(|&&byte| byte >= 0x80).count();
    let controls = sample.iter().filter(|&&byte| matches!(byte, 1..=8 | 14..=26 | 28..=31)).count();
    (48..=RANDOM_SAMPLE_LEN - 48).contains(&high) && controls >= 2
}

/// Whether some stretch of `bytes` may be ciphertext. UTF-16 is not asked about.
pub(crate) fn holds_random(bytes: &[u8]) -> bool {
    !matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        && bytes.as_chunks().0.iter().any(looks_random)
}
