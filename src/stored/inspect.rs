//! What the header and the size of a stored file show, for `aegisx inspect`.

use anyhow::Result;

use super::damage::with_recovery_hint;
use super::file::StoredFile;
use crate::credentials::owners::{KnownKeys, SlotInfo};
use crate::credentials::{CredentialDecryptor, Credentials, RecipientList};
use crate::file::{EncryptedFile, Inspection};
use crate::format::Header;
use crate::setup::Setup;

/// The credentials that authenticate a header, and the keys to look for among its slots.
pub(crate) struct InspectKeys {
    decryptor: CredentialDecryptor,
    known: KnownKeys,
}

impl InspectKeys {
    pub fn new(own: &Credentials, others: &RecipientList, setup: &Setup) -> Self {
        Self {
            decryptor: own.decryptor(setup.decryptor()),
            known: KnownKeys::new(own, None, &[others], setup.decryptor()),
        }
    }
}

pub(crate) struct Inspected {
    pub header: Header,
    pub is_armored: bool,
    pub inspection: Inspection,
    /// Whose each slot is. It is present if the header was authenticated.
    pub slots: Option<Vec<SlotInfo>>,
    /// This is looked into only with a credential, and never in a pipe.
    pub headers_differ: Option<bool>,
}

impl StoredFile<'_> {
    /// Without `keys`, nothing in the result is authenticated.
    pub fn inspect(&self, keys: Option<&InspectKeys>) -> Result<Inspected> {
        let mut file = self.open()?;
        let Some(InspectKeys { decryptor, known }) = keys else { return describe(&mut file) };
        let mut file = self.unlock(&mut file, decryptor)?;
        let mut slots = known.identify(&mut file)?;
        known.try_passphrase(&mut file, &mut slots);
        let headers_differ = self.spare_header_differs();
        Ok(Inspected { slots: Some(slots), headers_differ, ..describe(&mut file)? })
    }
}

fn describe(file: &mut EncryptedFile) -> Result<Inspected> {
    Ok(Inspected {
        inspection: file.inspect().map_err(with_recovery_hint)?,
        header: file.header().clone(),
        is_armored: file.is_armored(),
        slots: None,
        headers_differ: None,
    })
}
