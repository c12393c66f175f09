//! `--files-from`: a list of names.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::fs::paths::{is_stdin, without_dots};
use crate::io::text;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::sys::{self, Blocking};

const MAX_LEN: u64 = 256 << 20;

/// A file that holds names, or stdin.
#[derive(Clone)]
pub(crate) struct NameList {
    pub path: PathBuf,
    /// Whether NUL ends each name, and not a line end.
    pub ends_in_nul: bool,
}

impl NameList {
    pub fn is_stdin(&self) -> bool {
        is_stdin(&self.path)
    }

    /// The names, each once. All are taken as they are, `-` too.
    pub fn read(&self) -> Result<Vec<PathBuf>> {
        let name = if self.is_stdin() { "stdin".into() } else { show(&self.path) };
        self.bytes().and_then(|bytes| parse(&bytes, self.ends_in_nul)).context(name)
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let file = if self.is_stdin() { sys::stdin() } else { File::open(&self.path) }?;
        let mut bytes = Vec::new();
        if Blocking(&file).take(MAX_LEN + 1).read_to_end(&mut bytes)? as u64 > MAX_LEN {
            let message = "a list of files has at most 256 MiB";
            return Err(Failure::of_kind(FailureKind::Unsupported, message).into());
        }
        Ok(bytes)
    }
}

fn parse(bytes: &[u8], ends_in_nul: bool) -> Result<Vec<PathBuf>> {
    let bytes = text::to_utf8(bytes).context("it is not valid UTF-16")?;
    if !ends_in_nul && bytes.contains(&0) {
        return Err(Failure::new("the list holds a NUL byte")
            .hint("add --null if those end its names; UTF-16 needs a byte order mark")
            .into());
    }
    let ends: &[u8] = if ends_in_nul { b"\0" } else { b"\r\n" };
    let names = bytes.split(|byte| ends.contains(byte)).filter(|name| !name.is_empty());
    let (mut paths, mut seen) = (Vec::new(), HashSet::new());
    for name in names {
        let path = path_of(name)?;
        if seen.insert(without_dots(path)) {
            paths.push(path.to_owned());
        }
    }
    Ok(paths)
}

fn path_of(name: &[u8]) -> Result<&Path> {
    #[cfg(unix)]
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(name);
    #[cfg(windows)]
    let name = str::from_utf8(name).context("a name is not UTF-8")?;
    Ok(Path::new(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_a_list_gives_the_same_names() {
        let text = "caf\u{e9}\r\n\r\n a b \r\n./caf\u{e9}\r\n-";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
        };
        for list in [
            text.into(),
            text.replace('\r', "").into(),
            text.replace('\n', "").into(),
            format!("\u{feff}{text}\r\n").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(parse(&list, false).unwrap(), ["caf\u{e9}", " a b ", "-"].map(Path::new));
        }
    }

    #[test]
    fn nul_ends_names_only_when_asked_to() {
        assert_eq!(parse(b"a\r\nb\0c\0", true).unwrap(), ["a\r\nb", "c"].map(Path::new));
        assert!(parse(b"a\0b\0", false).is_err());
    }
}
