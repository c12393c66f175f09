//! Recognises the run's own keys in the files that it works on, so that no key is encrypted to itself.

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::loaded::Credentials;
use crate::keys::SecretKey;

impl Credentials {
    /// Whether `key` is one of the secret keys that are open.
    pub fn include(&self, key: &SecretKey) -> bool {
        let opened = self.protected.iter().filter_map(|it| it.if_opened()).flatten();
        self.keys.iter().chain(opened).any(|own| text_of(own).ct_eq(&text_of(key)).into())
    }
}

fn text_of(key: &SecretKey) -> Zeroizing<Vec<u8>> {
    let mut text = Zeroizing::new(Vec::new());
    key.write_to(&mut *text).expect("a Vec takes any bytes");
    text
}
