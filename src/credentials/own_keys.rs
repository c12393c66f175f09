//! Recognises the run's own keys in the files that it works on, so that no key is encrypted to itself.

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use crate::keys::{Recipient, SecretKey};

impl Credentials {
    /// Whether `key` is one of these credentials, or the secret half of one.
    pub fn include(&self, key: &SecretKey) -> bool {
        match key.recipient() {
            Some(recipient) => self.include_recipient(&recipient),
            None => self.open_keys().any(|own| text_of(own).ct_eq(&text_of(key)).into()),
        }
    }

    fn include_recipient(&self, recipient: &Recipient) -> bool {
        self.recipients.keys.contains(recipient)
            || self.public_halves().any(|own| own == *recipient)
            || self.open_keys().any(|own| own.recipient().as_ref() == Some(recipient))
    }

    fn open_keys(&self) -> impl Iterator<Item = &SecretKey> {
        self.keys.iter().chain(self.protected.iter().filter_map(|it| it.if_opened()).flatten())
    }
}

fn text_of(key: &SecretKey) -> Zeroizing<Vec<u8>> {
    let mut text = Zeroizing::new(Vec::new());
    key.write_to(&mut *text).expect("a Vec takes any bytes");
    text
}
