//! What the commands say about a damaged file.

use crate::error::Error;
use crate::file::{Ignored, Leftover, Loss};
use crate::report::failure::Failure;
use crate::report::names::count;

pub(crate) const FINISH_REKEY: &str = "run that rekey again, or `aegisx rekey --repair`";

/// Adds a hint at the command that would get past this damage.
pub(crate) fn with_recovery_hint(error: Error) -> anyhow::Error {
    let hint = match &error {
        Error::DamagedHeader(_) => {
            "`aegisx decrypt --salvage` uses what is left of both headers, and `aegisx rekey --repair` restores them if the other copy is sound"
        }
        Error::DamagedTrailer(_) => {
            "`aegisx decrypt --salvage` gets the data, and `aegisx rekey --repair` mends the file"
        }
        Error::HeadersDiffer => FINISH_REKEY,
        Error::TrailingBytes => "`aegisx decrypt --salvage` gets the data before them",
        Error::BlockPadding => {
            "no data is lost, and `aegisx decrypt --salvage` gets it. To avoid the padding, pipe tar into `aegisx encrypt` instead of using tar -I"
        }
        _ if error.is_bad_sector() => "`aegisx decrypt --salvage` reads around bad sectors",
        Error::DamagedSegment { .. } | Error::Truncated(_) | Error::DamagedArmor(_) => {
            "`aegisx decrypt --salvage` recovers every segment that is intact"
        }
        _ => return error.into(),
    };
    Failure::of(error).hint(hint).into()
}

pub(crate) fn describe_loss(&Loss { offset, len, .. }: &Loss) -> String {
    match len {
        Some(len @ 1..) => format!("{} at offset {offset}", count(len, "byte")),
        _ => format!("whatever came from offset {offset} on"),
    }
}

pub(crate) fn describe_ignored(Ignored { range, kind, in_armor, .. }: &Ignored) -> String {
    let what = match kind {
        Leftover::OtherFile => "that may be another file, as one starts there",
        Leftover::Repeat => "they repeat other segments",
        Leftover::Text => "they are text around the armor",
        _ => "they are damaged, or could not be placed",
    };
    let whole = if *in_armor { "what its armor decodes to" } else { "the input" };
    let len = count(range.end - range.start, "byte");
    format!("ignored {len} at offset {} of {whole}: {what}", range.start)
}
