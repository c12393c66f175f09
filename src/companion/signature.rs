//! Tells a damaged signature from an intact one, and from the files of other programs.

use std::io::{self, Read};
use std::path::Path;

use super::recognise::is_wiped;
use crate::error::{Error, Rejection};
use crate::io::Storage;
use crate::parity::InOrder;
use crate::report::failure::{Failure, FailureKind};
use crate::report::names::show;
use crate::signature::Signature;

/// More than any signature has, so that the library can refuse the excess by name.
const MAX_READ_LEN: u64 = 1 << 20;

/// What lies at the name of a signature. The errors say why it cannot be used.
pub(crate) enum Found {
    /// It holds under the key that it names, whoever's that is.
    Intact(Box<Signature>),
    Damaged(&'static str),
    OfAnotherProgram(Error),
    /// It may be another program's, or be damaged beyond recognition.
    Unknown(Error),
}

impl Found {
    pub fn in_storage(storage: &dyn Storage) -> io::Result<Self> {
        Self::read(InOrder::new(storage, 0))
    }

    pub fn read(input: impl Read) -> io::Result<Self> {
        let mut bytes = Vec::new();
        match input.take(MAX_READ_LEN).read_to_end(&mut bytes).map_err(Error::Read) {
            Err(error) if error.is_bad_sector() => Ok(Self::Damaged("the disk cannot read it")),
            Err(Error::Read(cause)) => Err(cause),
            _ => Ok(Self::of(&bytes)),
        }
    }

    fn of(bytes: &[u8]) -> Self {
        let error = match Signature::read(bytes).and_then(|it| it.check_intact().map(|()| it)) {
            Ok(signature) => return Self::Intact(Box::new(signature)),
            Err(error) => error,
        };
        match error {
            Error::Signature(Rejection::Altered) => {
                Self::Damaged("its statement or its armor was altered")
            }
            Error::Signature(Rejection::Malformed(why)) if Signature::resembles(bytes) => {
                Self::Damaged(why)
            }
            _ if is_wiped(bytes) => Self::Damaged("it was wiped"),
            _ if is_of_another_program(bytes) => Self::OfAnotherProgram(error),
            _ => Self::Unknown(error),
        }
    }
}

/// The failure for a signature at `path` that is [damaged](Found::Damaged).
pub(crate) fn damaged(path: &Path, why: &str) -> Failure {
    // Whoever forges a file can also damage its signature, in the hope that it is signed anew.
    Failure::of_kind(FailureKind::Damaged, format!("damaged signature {}: {why}", show(path))).hint(
        "restore the signature from another copy. Without it nothing shows who made the file, so use `aegisx sign -f` only if you know that the file is yours",
    )
}

/// OpenPGP, OpenSSH, minisign and signify also write `.sig` files.
fn is_of_another_program(bytes: &[u8]) -> bool {
    let starts: [&[u8]; 3] =
        [b"-----BEGIN PGP SIGNATURE-----", b"-----BEGIN SSH SIGNATURE-----", b"untrusted comment:"];
    // The first byte of an OpenPGP signature packet, in either format (RFC 9580, section 4.2).
    matches!(bytes.first(), Some(0x88..=0x8b | 0xc2))
        || starts.iter().any(|start| bytes.starts_with(start))
}
