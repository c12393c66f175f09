//! Whether a stored file has the companions that a run would give it. `--update` asks this, with no
//! key and without reading the payload. A companion that cannot be read counts as missing.

use std::fs::File;
use std::time::SystemTime;

use crate::companion::{Companions, Kind, open_regular};
use crate::format::Header;
use crate::parity::Parity;
use crate::signature::{Label, MirrorPath, Signature, Signer, Verifier};

/// Whether the file with `header` has `percent` of parity, which has saved that header.
pub(crate) fn has_parity(companions: Companions, header: &Header, percent: u8) -> bool {
    let parity = open(companions, Kind::Parity).and_then(|file| Parity::open(file).ok());
    parity.is_some_and(|it| it.percent() == percent && it.has_saved(header).unwrap_or(false))
}

/// Whether `signer` has signed the file with `header`, with just this label and this path.
pub(crate) fn is_signed_by(
    companions: Companions,
    header: &Header,
    signer: &Signer,
    label: Option<&Label>,
    path: Option<&MirrorPath>,
) -> bool {
    let signature = open(companions, Kind::Signature).and_then(|file| Signature::read(file).ok());
    let verifier = Verifier::new(vec![signer.clone()]);
    let claim = signature.and_then(|it| verifier.accept(&it, header, SystemTime::now()).ok());
    claim.is_some_and(|claim| {
        claim.statement.label() == label && claim.statement.mirror_path() == path
    })
}

fn open(companions: Companions, kind: Kind) -> Option<File> {
    open_regular(&companions.place(kind)?).ok()?
}
