//! How outputs get their names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::fs::output::Target;
use crate::report::failure::Failure;

const EXTENSION: &str = "aegisx";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Direction {
    Encrypt,
    /// The inputs are aegisx files, as they also are for a command that only reads.
    #[default]
    Decrypt,
}

#[derive(Clone, Default)]
pub(crate) enum Destination {
    /// Each output lies beside its input. That of stdin goes to stdout.
    #[default]
    BesideInput,
    /// `-o`, where `-` is stdout.
    File(PathBuf),
    /// `--output-dir`.
    Folder(PathBuf),
}

impl Destination {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    /// Where an output goes whose name is not made from its input's.
    pub fn target(&self) -> Target {
        match self {
            Self::File(path) => Target::from_flag(path),
            _ => Target::Stdout { asked: false },
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Naming {
    pub direction: Direction,
    pub destination: Destination,
    /// With `-z`, the encrypted file of `x` is `x.zst.aegisx`.
    pub is_compressed: bool,
}

pub(crate) fn has_extension(path: &Path) -> bool {
    // FAT and some transfers change the case of names.
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION))
}

/// The inputs whose output may be called `output`.
pub(crate) fn inputs_named(output: &Path) -> Vec<PathBuf> {
    let names = [false, true].map(|zstd| output_name(output, Direction::Decrypt, zstd));
    let mut names: Vec<_> = names.into_iter().flatten().collect();
    names.dedup();
    names
}

pub(super) fn is_named_for_another_tool(path: &Path) -> bool {
    matches!(path.extension().and_then(OsStr::to_str), Some("age" | "gpg" | "pgp"))
}

pub(crate) fn output_name(
    input: &Path,
    direction: Direction,
    zstd: bool,
) -> Result<PathBuf, Failure> {
    let without = |path: &Path, extension: &str| {
        let stem = path.file_stem().filter(|stem| *stem != "." && *stem != "..")?;
        path.extension()?.eq_ignore_ascii_case(extension).then(|| path.with_file_name(stem))
    };
    match (direction, without(input, EXTENSION)) {
        (Direction::Encrypt, _) if zstd => Ok(input.with_added_extension("zst.aegisx")),
        (Direction::Encrypt, _) => Ok(input.with_added_extension(EXTENSION)),
        (Direction::Decrypt, Some(name)) => {
            Ok(without(&name, "zst").filter(|_| zstd).unwrap_or(name))
        }
        (Direction::Decrypt, _) => {
            Err(Failure::usage("the name does not end in .aegisx, so the output has none")
                .hint(match is_named_for_another_tool(input) {
                    true => {
                        "if age or gpg wrote it, docs/migrating.md moves it over; if not, name the output with -o"
                    }
                    false => "name the output with -o",
                }))
        }
    }
}
