use std::process::Command;

use chacha20poly1305::Tag;
use hmac::{Hmac, Mac};

use super::*;
use crate::keys::key::Public;
use crate::keys::secret::random_seed;
use crate::{KeyType, SecretKey};

const VERSION_LINE: &[u8] = b"age-encryption.org/v1\n";
const PLAINTEXT: &[u8] = b"the only copy";

struct Pair {
    scheme: Scheme,
    secret: Secret,
    public_key: Vec<u8>,
    key: SecretKey,
}

fn pairs() -> [Pair; 2] {
    [KeyType::X25519, KeyType::PostQuantum].map(|kind| {
        let secret = Secret::random().unwrap();
        let key = SecretKey::new(kind, secret.clone());
        let Public::Pair(half) = key.recipient().unwrap().0 else { unreachable!() };
        Pair { scheme: half.scheme, secret, public_key: half.public_key, key }
    })
}

impl Pair {
    /// A new stanza, as a plugin is offered it after it has been stored in a slot.
    fn stanza_around(&self, seed: &Seed) -> Stanza {
        let type_byte = self.key.recipient().unwrap().wrapper().slot_format() as u8;
        let params = wrap(self.scheme, &self.public_key, seed).unwrap();
        stanzas_of(&Slot { type_byte, params, id: [0; 16], wrapped_key: [0; 64] }).remove(0)
    }

    /// What age prints for `arguments`, with this key in the file `identity`.
    fn age(&self, arguments: &str, input: &[u8]) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        self.key.write_to(std::fs::File::create(folder.path().join("identity")).unwrap()).unwrap();
        std::fs::write(folder.path().join("input"), input).unwrap();
        let mut age = Command::new("age");
        age.args([arguments, "-i", "identity", "input"]).current_dir(&folder);
        let output = age.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }
}

/// The age file of [`PLAINTEXT`] that has this stanza, file key and nonce.
fn age_file(stanza: &Stanza, file_key: &Seed, nonce: &[u8]) -> Vec<u8> {
    let derive = |salt: &[u8], info: &[u8]| {
        let mut key = [0; 32];
        Hkdf::<Sha256>::new(Some(salt), &**file_key).expand(info, &mut key).unwrap();
        key
    };
    let header = [VERSION_LINE, &Stanza::text_of(std::slice::from_ref(stanza)), b"---"].concat();
    let mac = Hmac::<Sha256>::new_from_slice(&derive(&[], b"header")).unwrap();
    let mac = Base64Unpadded::encode_string(&mac.chain_update(&header).finalize().into_bytes());
    let (mut chunk, mut last) = (PLAINTEXT.to_vec(), Nonce::default());
    last[11] = 1;
    let tag: Tag = ChaCha20Poly1305::new(&derive(nonce, b"payload").into())
        .encrypt_inout_detached(&last, &[], chunk.as_mut_slice().into())
        .unwrap();
    [&header[..], b" ", mac.as_bytes(), b"\n", nonce, &chunk, &tag].concat()
}

#[test]
#[ignore = "needs age 1.3 or later"]
fn age_decrypts_a_file_with_our_stanza() {
    for pair in pairs() {
        let seed = random_seed().unwrap();
        let file = age_file(&pair.stanza_around(&seed), &seed, &[7; 16]);
        assert_eq!(pair.age("--decrypt", &file), PLAINTEXT);
    }
}

#[test]
#[ignore = "needs age 1.3 or later"]
fn a_stanza_of_age_gives_the_key_of_its_file() {
    for pair in pairs() {
        let file = pair.age("--encrypt", PLAINTEXT);
        let stanza = Stanza::read(&mut file.strip_prefix(VERSION_LINE).unwrap()).unwrap();
        let seed = unwrap(pair.scheme, &pair.secret, &stanza).unwrap();
        let nonce = &file[file.len() - PLAINTEXT.len() - 32..][..16];
        assert_eq!(age_file(&stanza, &seed, nonce), file);
    }
}

#[test]
fn only_a_well_formed_stanza_opens_and_only_for_its_key() {
    for (pair, stranger) in pairs().into_iter().zip(pairs()) {
        let seed = random_seed().unwrap();
        let stanza = pair.stanza_around(&seed);
        assert_eq!(unwrap(pair.scheme, &pair.secret, &stanza).as_ref(), Some(&seed));
        assert_eq!(unwrap(pair.scheme, &stranger.secret, &stanza), None);
        assert_ne!(pair.stanza_around(&seed).words(), stanza.words());

        let ([kind, share], body) = (stanza.words().try_into().unwrap(), &stanza.body[..]);
        for changed in [
            Stanza::new(&[kind], body),
            Stanza::new(&[kind, share, "more"], body),
            Stanza::new(&["other", share], body),
            Stanza::new(&[kind, &share[4..]], body),
            Stanza::new(&[kind, &format!("{share}=")], body),
            Stanza::new(&[kind, share], &body[..31]),
            Stanza::new(&[kind, share], &[body, &[0]].concat()),
            Stanza::new(&[kind, share], &[&[!body[0]], &body[1..]].concat()),
        ] {
            assert_eq!(unwrap(pair.scheme, &pair.secret, &changed), None);
        }
    }
}

#[test]
fn a_share_of_small_order_is_refused_though_its_body_is_authentic() {
    let [pair, _] = pairs();
    let (share, mut key, mut body) = ([0; 32], [0; 32], [9; 16]);
    let salt = [&share[..], &pair.public_key].concat();
    Hkdf::<Sha256>::new(Some(&salt), &[0; 32]).expand(X25519_INFO, &mut key).unwrap();
    let tag = ChaCha20Poly1305::new(&key.into())
        .encrypt_inout_detached(&Nonce::default(), &[], body.as_mut_slice().into())
        .unwrap();
    let words = ["X25519", &Base64Unpadded::encode_string(&share)];
    let stanza = Stanza::new(&words, &[&body[..], &tag].concat());
    assert_eq!(unwrap(pair.scheme, &pair.secret, &stanza), None);
}
