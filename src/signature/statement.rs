//! The lines that are signed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use blake3::Hash;
use humantime::{format_rfc3339_seconds, parse_rfc3339};

use super::label::Label;
use super::mirror_path::MirrorPath;
use crate::error::{Error, Result};
use crate::format::FIXED_LEN;
use crate::payload::Digest;

/// The SSH namespace in which statements are signed.
pub(super) const NAMESPACE: &str = "aegisx";
/// The first line, but for its version.
const MAGIC: &str = "aegisx signature v";
/// The last second of the year 9999.
const LATEST: u64 = 253_402_300_799;

/// What a signer says of a file: its digest, the time, and perhaps a label and a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    digest: Digest,
    time: SystemTime,
    label: Option<Label>,
    mirror_path: Option<MirrorPath>,
}

impl Statement {
    /// `time` is cut to whole seconds.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] for a time outside the years 1970 to 9999.
    pub fn new(digest: Digest, time: SystemTime, label: Option<Label>) -> Result<Self> {
        match time.duration_since(UNIX_EPOCH).map(|since| since.as_secs()) {
            Ok(seconds @ ..=LATEST) => {
                let time = UNIX_EPOCH + Duration::from_secs(seconds);
                Ok(Self { digest, time, label, mirror_path: None })
            }
            _ => Err(Error::InvalidSettings("a signature's time is in the years 1970 to 9999")),
        }
    }

    /// The same statement about a file of a mirror.
    #[must_use]
    pub fn with_mirror_path(self, mirror_path: Option<MirrorPath>) -> Self {
        Self { mirror_path, ..self }
    }

    /// The digest of the file.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// When it was signed, by the signer's own clock.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// What the signer calls the file.
    pub fn label(&self) -> Option<&Label> {
        self.label.as_ref()
    }

    /// Where the file belongs, if it is part of a mirror.
    pub fn mirror_path(&self) -> Option<&MirrorPath> {
        self.mirror_path.as_ref()
    }

    /// The very text that is signed.
    pub fn message(&self) -> String {
        let Digest { fixed, hash } = self.digest;
        let (file, time) = (Hash::from_bytes(fixed), format_rfc3339_seconds(self.time));
        let label = self.label().map(|label| format!("label: {}\n", label.as_str()));
        let label = label.unwrap_or_default();
        let (version, place) = match &self.mirror_path {
            Some(it) => (2, format!("mirror: {:016x}\npath: {}\n", it.mirror(), it.as_str())),
            None => (1, String::new()),
        };
        format!("{MAGIC}{version}\nfile: {file}\ndigest: {hash}\ntime: {time}\n{place}{label}")
    }

    /// Takes only what [`Self::message`] gives, so a statement has one spelling.
    pub(super) fn parse(message: &[u8]) -> Result<Self> {
        let statement = str::from_utf8(message).ok().and_then(Self::from_lines);
        statement.filter(|statement| statement.message().as_bytes() == message).ok_or_else(|| {
            Error::Unsupported(
                "the signature holds, but its lines are not those of version 1 or 2".into(),
            )
        })
    }

    fn from_lines(message: &str) -> Option<Self> {
        let mut lines = message.lines();
        let has_path = lines.next()?.strip_prefix(MAGIC)? == "2";
        let mut field = |name| lines.next()?.strip_prefix(name);
        let fixed = Hash::from_hex(field("file: ")?).ok()?.into();
        let hash = Hash::from_hex(field("digest: ")?).ok()?;
        let time = parse_rfc3339(field("time: ")?).ok()?;
        let mirror_path = match has_path {
            true => Some(MirrorPath::from_lines(field("mirror: ")?, field("path: ")?)?),
            false => None,
        };
        let label = field("label: ").map(str::parse).transpose().ok()?;
        Some(Self::new(Digest { fixed, hash }, time, label).ok()?.with_mirror_path(mirror_path))
    }
}

/// Whether `text` starts as a statement of any version does.
pub(super) fn has_magic(text: &[u8]) -> bool {
    text.starts_with(MAGIC.as_bytes())
}

/// Whether `text` has a piece of a statement anywhere, or is the start of one that was cut short.
pub(super) fn has_trace(text: &[u8]) -> bool {
    // Every `fixed` starts with the magic of an encrypted file.
    let traces = [MAGIC, "file: 894145474953580d0a1a0a"];
    traces.iter().any(|trace| memchr::memmem::find(text, trace.as_bytes()).is_some())
        || MAGIC.as_bytes().starts_with(text)
}

/// The file that `text` names, if it starts as a statement does.
pub(super) fn fixed_in(text: &[u8]) -> Option<[u8; FIXED_LEN]> {
    let line = text.split(|&byte| byte == b'\n').nth(1).filter(|_| has_magic(text))?;
    Some(Hash::from_hex(line.strip_prefix(b"file: ")?).ok()?.into())
}
