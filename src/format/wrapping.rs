//! Names the ways in which an aegisx file gets wrapped, escaped or swapped for a stand-in on its way.

use memchr::memmem;

use super::MAGIC;

const BASE64: &str = "it is one in base64; decode it first, as with `base64 -d`";
const HEX: &str = "it is one in hexadecimal; decode it first, as with `xxd -r -p`";
const ESCAPED: &str = "it is one that was escaped as a string; unescape it, or copy the original";
const COMPRESSED: &str = "it is compressed, or an archive; unpack it first";
const NO_DATA: &str = "it is a shortcut or a placeholder, not the file itself; fetch the original";
const ANNEX: &str = "it is a git-annex pointer; fetch the file with `git annex get`";
const PRECEDED: &str = "other bytes come before one, such as the headers of a download, or its start is lost; salvage can read it";
pub(crate) const ZEROS: &str =
    "it starts with nothing but zeros, as a crash or an unfinished download leaves a file";

const STARTS: [(&[u8], &str); 21] = [
    (b"iUFFR0lTWA0KGg", BASE64),
    (b"LS0tLS1CRUdJTiBBRUdJU1g", BASE64),
    (b"89414547495358", HEX),
    (b"89 41 45 47 49 53 58", HEX),
    (b"\\x89414547495358", HEX),
    (b"0x89414547495358", HEX),
    (b"00000000: 8941 4547", "it is a hex dump of one; decode it first, with `xxd -r`"),
    (b"\x1f\x8b\x08", COMPRESSED),
    (b"\x28\xb5\x2f\xfd", COMPRESSED),
    (b"\xfd7zXZ\0", COMPRESSED),
    (b"BZh91AY&SY", COMPRESSED),
    (b"PK\x03\x04", COMPRESSED),
    (b"7z\xbc\xaf\x27\x1c", COMPRESSED),
    (b"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"),
    (b"/annex/objects/", ANNEX),
    (b".git/annex/objects/", ANNEX),
    (b"\0\x05\x16\x07", "it is the ._ file in which macOS keeps another file's metadata"),
    (b"L\0\0\0\x01\x14\x02\0", NO_DATA),
    (b"book\0\0\0\0mark", NO_DATA),
    (b"bplist00", NO_DATA),
    (b"[InternetShortcut]", NO_DATA),
];

/// These may stand anywhere in the start.
const PARTS: [(&[u8], &str); 11] = [
    (b"AEGISX\\r\\n\\x1a", ESCAPED),
    (b"AEGISX\\r\\n\\u001", ESCAPED),
    (b"AEGISX%0D%0A", ESCAPED),
    (b"BEGIN%20AEGISX", "it is armor that was encoded for a URL; decode it first"),
    (b"BEGIN+AEGISX", "it is armor that was encoded for a URL; decode it first"),
    (b"BEGIN&nbsp;AEGISX", "it is armor inside HTML; copy it from the page as it is shown"),
    (
        b"BEGIN AEGISX ENCRYPTED FILE",
        "it is armor whose BEGIN line was changed, as by an editor that replaces dashes; salvage can read it",
    ),
    (b"iUFFR0lTWA0KGg", "it holds one in base64; cut that out, and decode it"),
    (b"LS0tLS1CRUdJTiBBRUdJU1g", "it holds one in base64; cut that out, and decode it"),
    (b"\0ustar", COMPRESSED),
    (MAGIC, PRECEDED),
];

/// What has become of a file that now starts with `start`, if that shows.
pub(crate) fn wrapping(start: &[u8]) -> Option<&'static str> {
    let text = start.trim_ascii_start();
    let begins =
        |with: &[u8]| text.get(..with.len()).is_some_and(|it| it.eq_ignore_ascii_case(with));
    let by_start = STARTS.iter().find(|(signature, _)| text.starts_with(signature));
    let by_part = || PARTS.iter().find(|(part, _)| memmem::find(start, part).is_some());
    if let Some((_, what)) = by_start.or_else(by_part) {
        Some(what)
    } else if begins(b"<!doctype html") || begins(b"<html") {
        Some("it is a web page, as when a download meets a login or an error")
    } else if begins(b"<?xml") || begins(b"<Error>") || begins(b"{\"") || begins(b"{\n") {
        Some("it is XML or JSON, perhaps a server's answer to a download that failed")
    } else {
        (!start.is_empty() && start.iter().all(|&byte| byte == 0)).then_some(ZEROS)
    }
}

/// What was done to the body of an armored file, if that shows in `text`, which is not all base64.
pub(crate) fn escaped_armor(text: &[u8]) -> Option<&'static str> {
    const STRING: &str = "it is armor whose line ends are escaped, as in a JSON string; unescape it first, as with `jq -r`";
    const HTML: &str = "it is armor that is marked up as HTML or XML; copy it as it is shown";
    const MAIL: &str =
        "it is armor in quoted-printable, as in a raw mail; save it from a mail program";
    let signs: [(&[u8], _); 9] = [
        (b"\\n", STRING),
        (b"\\u000", STRING),
        (b"%0A", "it is armor that was encoded for a URL; decode it first"),
        (b"<br", HTML),
        (b"</", HTML),
        (b"&#", HTML),
        (b"=0A", MAIL),
        (b"=3D", MAIL),
        (b"=20", MAIL),
    ];
    // Random damage can hold any short sign, but is not plain text.
    let is_text = text.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    signs
        .into_iter()
        .find(|(sign, _)| is_text && memmem::find(text, sign).is_some())
        .map(|(_, what)| what)
}
