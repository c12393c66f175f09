//! Judges a file that has the name of a companion, when its encrypted file is gone.

use std::io::Read;
use std::path::Path;

use super::kind::Kind;
use super::recognise::{is_wiped, open_regular};
use super::signature::Found;
use crate::parity::InOrder;

/// Whether aegisx wrote the file at `path` as a companion of this kind, even if it has been damaged
/// since. Nothing, if that cannot be told.
pub(crate) fn is_ours(kind: Kind, path: &Path) -> Option<bool> {
    let file = open_regular(path).ok()??;
    match kind {
        Kind::Signature => match Found::read(file).ok()? {
            Found::Intact(_) | Found::Damaged(_) => Some(true),
            Found::OfAnotherProgram(_) => Some(false),
            Found::Unknown(_) => None,
        },
        Kind::Parity if kind.fixed_in(&file).ok()?.is_some() => Some(true),
        Kind::Parity => {
            let mut start = Vec::new();
            InOrder::new(&file, 0).take(64).read_to_end(&mut start).ok()?;
            is_wiped(&start).then_some(true)
        }
    }
}
