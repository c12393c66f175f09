//! Replaces the signature of a file that a rekey encrypts anew.
//!
//! A file and its signature cannot be replaced in one step, and neither signature fits the other
//! file. So the new signature waits under a second name while the file is replaced. Wherever a run
//! is cut off, one of the two fits, and the next run keeps that one.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::companion::{Companion, Companions, Kind, fixed_of};
use crate::fs::entry::Entry;
use crate::fs::paths::{folder_of, followed};
use crate::fs::staged::{Durability, Staged, sync_name};
use crate::io::Sink;
use crate::report::names::show;
use crate::sys::{self, Access};

/// Leaves `signature` waiting beside the signature at `old`.
pub(super) fn write(old: &Path, signature: &[u8]) -> Result<()> {
    let waiting = waiting_name(old);
    let write = || {
        let mut staged = Staged::create(&waiting, Access::Owner)?;
        staged.put(&[signature])?;
        staged.finish()?;
        sys::copy_access(&sys::metadata(old)?, &followed(old), staged.file())?;
        staged.settle(Durability::Synced)?;
        // A symlink may lead to a signature beside which a new one waits already.
        staged.take_name(Companion::at(Kind::Signature, &waiting)?.is_some())?;
        sync_name(&waiting)
    };
    write().with_context(|| show(&waiting))
}

fn waiting_name(signature: &Path) -> PathBuf {
    followed(signature).with_added_extension("rekey")
}

/// Puts a waiting signature in the old one's place if it is that of `file`, which must be locked.
/// Any other was made for a file that never got its name, and is removed.
pub(super) fn settle(companions: Companions, file: &File) -> Result<()> {
    for place in companions.all_places(Kind::Signature) {
        let Ok(Some(waiting)) = Companion::at(Kind::Signature, &waiting_name(&place)) else {
            continue;
        };
        let entry = Entry::at(&waiting.path);
        let settled = match fixed_of(file) {
            Some(fixed) if fixed == waiting.fixed => {
                entry.rename_over(&Entry::at(&followed(&place)))
            }
            Some(_) => entry.remove(),
            None => continue,
        };
        (settled.and_then(|()| sys::sync_folder(folder_of(&waiting.path))))
            .with_context(|| show(&waiting.path))?;
    }
    Ok(())
}
