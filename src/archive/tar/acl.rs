//! POSIX ACLs in pax records. A member has them as extended attributes, but `tar --acls` reads and
//! writes them only as text.

use super::pax;
use crate::archive::member::{ACL, Attributes, DEFAULT_ACL};
use crate::sys::Acl;

/// The key of the record for each extended attribute.
const KEYS: [(&str, &str); 2] = [("SCHILY.acl.access", ACL), ("SCHILY.acl.default", DEFAULT_ACL)];
/// An NFSv4 ACL, as macOS and FreeBSD have them.
const NFS4_KEY: &[u8] = b"SCHILY.acl.ace";

pub(super) fn push(records: &mut Vec<u8>, attributes: &Attributes) {
    for (key, name) in KEYS {
        if let Some(acl) = attributes.xattr(name).and_then(Acl::from_xattr) {
            pax::push(records, key, acl.to_text());
        }
    }
}

/// The ACLs that the records of one member give as text.
#[derive(Default)]
pub(super) struct TextAcls {
    texts: [Option<Vec<u8>>; KEYS.len()],
    has_nfs4: bool,
}

impl TextAcls {
    pub fn take(&mut self, key: &[u8], value: &[u8]) {
        match KEYS.iter().position(|(known, _)| known.as_bytes() == key) {
            Some(index) => self.texts[index] = Some(value.to_vec()),
            None => self.has_nfs4 |= key == NFS4_KEY,
        }
    }

    /// Adds each ACL that `attributes` does not have as an extended attribute already.
    pub fn add_to(self, attributes: &mut Attributes) {
        attributes.lacks_acl = self.has_nfs4;
        for ((_, name), text) in KEYS.into_iter().zip(self.texts) {
            let Some(text) = text.filter(|_| attributes.xattr(name).is_none()) else { continue };
            let acl = Acl::from_text(&text);
            match &acl {
                Some(acl) if name == ACL && acl.is_minimal() => continue,
                // In the header's mode, bsdtar stores the group's own rights instead of the mask.
                Some(acl) if name == ACL => attributes.mode = acl.mode_with(attributes.mode),
                _ => {}
            }
            // An empty value is no valid ACL, so `unpack` names the member and keeps it private.
            attributes.xattrs.push((name.into(), acl.map_or_else(Vec::new, |it| it.to_xattr())));
        }
    }
}
