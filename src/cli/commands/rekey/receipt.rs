//! Stands for one command having produced one set of slots. It holds nothing secret.

use aegisx::{Recipient, Slot};
use sha2::{Digest, Sha256};

use super::Mode;

/// The text that is hashed never changes, so that a run can finish what an older release began.
pub(super) fn receipt(
    mode: Mode,
    recipients: &[Recipient],
    file_id: [u8; 16],
    slots: &[Slot],
) -> Vec<u8> {
    let mode = match mode {
        Mode::Replace => "Replace".into(),
        Mode::Add => "Add".into(),
        Mode::Only => "Only".into(),
        Mode::Remove(number) => format!("Remove({number})"),
        Mode::Repair => "Repair".into(),
        Mode::Reencrypt => "Reencrypt".into(),
    };
    let recipients = list(recipients.iter().map(|recipient| format!("Recipient({recipient})")));
    let id = |id: [u8; 16]| list(id.iter().map(u8::to_string));
    let slots = list(slots.iter().map(|slot| id(slot.id())));
    Sha256::digest(format!("({mode}, {recipients}, {}, {slots})", id(file_id))).to_vec()
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}
