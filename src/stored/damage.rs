//! What the commands say about a damaged file.

use anyhow::Result;

use crate::credentials::Unlocker;
use crate::error::Error;
use crate::file::{EncryptedFile, Ignored, Leftover, Loss};
use crate::fs::input::Input;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::count;

pub(crate) const FINISH_REKEY: &str = "run that rekey again, or `aegisx rekey --repair`";

/// Unlocks a file that was opened strictly, with a hint if its spare header would do better.
pub(crate) fn unlock(file: &mut EncryptedFile, input: &Input, unlocker: &Unlocker) -> Result<()> {
    unlocker.unlock(file).map_err(|error| {
        if matches!(FailureKind::of(&error), FailureKind::WrongKey | FailureKind::Damaged)
            && spare_differs(input) == Some(true)
        {
            let hint = "its spare header differs, and may open: try `aegisx rekey --repair`";
            return Failure::of(error).hint(hint).into();
        }
        error
    })
}

/// Whether the two header copies differ, if the input lets that be seen.
pub(crate) fn spare_differs(input: &Input) -> Option<bool> {
    Some(EncryptedFile::open_to_rekey(input.storage()?).ok()?.headers().len() > 1)
}

/// Adds the command that would get further.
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
