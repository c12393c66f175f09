//! What a rekey is asked to do.

use std::path::PathBuf;

use crate::companion::NamedCompanions;
use crate::credentials::owners::SlotId;
use crate::credentials::{CredentialOptions, RecipientOptions};
use crate::format::Argon2Cost;
use crate::stored::TrustOptions;

pub(crate) struct RekeyOptions {
    pub mode: Mode,
    /// The credentials that open the files now.
    pub old: CredentialOptions,
    pub new: CredentialOptions,
    /// The cost of a new passphrase slot.
    pub cost: Argon2Cost,
    /// Whose slots [`Mode::RemoveRecipients`] drops.
    pub removals: RecipientOptions,
    /// Public keys that only give names to slots.
    pub names: RecipientOptions,
    pub signing: Option<SigningOptions>,
    pub companions: NamedCompanions,
    /// Whether to make a change that the rules refuse.
    pub force: bool,
    /// Whether each file keeps its modification time.
    pub preserve: bool,
    pub dry_run: bool,
}

/// For [`Mode::Reencrypt`]: whose signature a file must have, and the key that signs the new file.
pub(crate) struct SigningOptions {
    pub trust: TrustOptions,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Drops the slots that the old credentials open, and adds the new credentials.
    Replace,
    /// Keeps every slot, and adds the new credentials.
    Add,
    /// Drops every slot, and adds the new credentials.
    Only,
    RemoveSlot(SlotId),
    RemoveRecipients,
    /// Keeps every slot, and mends a bad header copy.
    Repair,
    /// The same as `Only`, but the data is encrypted anew under a new file key.
    Reencrypt,
}

impl Mode {
    pub fn takes_new_credentials(self) -> bool {
        self == Self::Add || self.replaces_old_credentials()
    }

    /// Whether the old credentials stop working, unless they are among the new.
    pub fn replaces_old_credentials(self) -> bool {
        self == Self::Replace || self.drops_every_slot()
    }

    pub fn drops_every_slot(self) -> bool {
        matches!(self, Self::Only | Self::Reencrypt)
    }
}
