//! `aegisx diff`

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use crate::archive::member::shown;
use crate::archive::{self, Change, DiffOptions};
use crate::cli::args::Diff;
use crate::cli::terminal::console::json_line;
use crate::report::Reporter;
use crate::report::failure::Failure;

pub(super) fn run(args: Diff, reporter: &Reporter) -> Result<()> {
    let Diff { directory, quick, json, exclusions, archive } = args;
    if !archive.members.is_empty() {
        let hint = "-C names the folder in which the archive's names start";
        return Err(Failure::usage("diff takes one archive, and compares all of it")
            .hint(hint)
            .into());
    }
    let options = DiffOptions {
        folder: directory,
        is_quick: quick,
        ignored: exclusions.into_globs(),
        line: if json { json_of } else { text_of },
    };
    let setup = archive.setup(reporter)?;
    archive::diff(archive.into_options(reporter)?, &options, &setup)
}

/// The word for a change, and those for what has changed.
fn describe(change: Change) -> (&'static str, Vec<&'static str>) {
    match change {
        Change::Added => ("added", Vec::new()),
        Change::Removed => ("removed", Vec::new()),
        Change::Changed(aspects) => ("changed", aspects.words()),
    }
}

fn text_of(name: &[u8], change: Change) -> String {
    let (change, what) = describe(change);
    let what = if what.is_empty() { String::new() } else { format!(" ({})", what.join(", ")) };
    format!("{change:7} {}{what}\n", shown(name))
}

#[derive(Serialize)]
struct JsonChange {
    name: String,
    /// The exact bytes, if they are not UTF-8.
    name_base64: Option<String>,
    change: &'static str,
    what: Vec<&'static str>,
}

fn json_of(name: &[u8], change: Change) -> String {
    let (change, what) = describe(change);
    json_line(&JsonChange {
        name: if name.is_empty() { ".".into() } else { String::from_utf8_lossy(name).into_owned() },
        name_base64: str::from_utf8(name).is_err().then(|| BASE64_STANDARD.encode(name)),
        change,
        what,
    })
}
