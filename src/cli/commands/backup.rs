//! `aegisx backup`

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;

use super::encrypt;
use super::history::JsonNight;
use crate::backup::{self, BackupOptions, Summary};
use crate::cli::args::{Backup, BackupOutput, Destination};
use crate::cli::terminal::console::json_line;
use crate::report::Reporter;
use crate::report::names::{count, show};

pub(super) fn run(args: Backup, reporter: &Reporter) -> Result<()> {
    let Backup { paths, selection, sealing, output } = args;
    let BackupOutput { to, keep, zstd, full, name, force, json, sync } = output;
    let (selection, is_dry) = (selection.with_names(paths), sealing.copying.dry_run);
    let destination = Destination { zstd, sync, ..Destination::default() };
    let sealer = encrypt::sealer(sealing, &destination, selection.takes_stdin(), reporter)?;
    let options = BackupOptions { destination: to, name, keep, is_full: full, force };
    let Some(summary) = backup::backup(sealer, &selection, &options)? else { return Ok(()) };
    reporter.sum_up_errors();
    if json {
        return reporter.print(json_line(&JsonSummary::of(&summary)));
    }
    reporter.note(format_args!("{}: {}", show(&options.destination), describe(&summary, is_dry)));
    Ok(())
}

fn describe(Summary { night, counts, removed }: &Summary, is_dry: bool) -> String {
    let kind = if night.name.is_full { "full" } else { "incremental" };
    let incomplete = if night.name.is_complete { "" } else { ", incomplete" };
    let files =
        format!("{} ({})", count(counts.stored_files, "file"), HumanBytes(counts.stored_bytes));
    let mut text = format!("night {} ({kind}{incomplete}): ", night.name.number);
    text += &match is_dry {
        true => format!("would store {files}"),
        false => format!("stored {files} in {}", HumanBytes(night.size)),
    };
    if !night.name.is_full {
        text += &format!("; {} unchanged", counts.unchanged_files);
    }
    if counts.kept_changing > 0 {
        text += &format!("; {} kept changing", counts.kept_changing);
    }
    if !removed.is_empty() {
        let verb = if is_dry { "would remove" } else { "removed" };
        text += &format!("; {verb} {}", count(removed.len() as u64, "old chain"));
    }
    text
}

#[derive(Serialize)]
struct JsonSummary {
    #[serde(flatten)]
    night: JsonNight,
    stored_files: u64,
    stored_bytes: u64,
    unchanged_files: u64,
    kept_changing: u64,
    missing: u64,
    removed: Vec<String>,
}

impl JsonSummary {
    fn of(Summary { night, counts, removed }: &Summary) -> Self {
        Self {
            night: JsonNight::of(night),
            stored_files: counts.stored_files,
            stored_bytes: counts.stored_bytes,
            unchanged_files: counts.unchanged_files,
            kept_changing: counts.kept_changing,
            missing: counts.missing,
            removed: removed.iter().map(|folder| folder.to_string_lossy().into_owned()).collect(),
        }
    }
}
