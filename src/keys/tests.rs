use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bech32::{Bech32, Bech32m, Hrp};

use super::*;
use crate::error::Result;
use crate::file::fixtures::{S, data, file_of, key, source};
use crate::format::{Argon2Cost, Argon2Params, SlotType};

fn key_bytes(file: impl AsRef<[u8]>) -> Result<[u8; 32]> {
    match &SecretKey::read_file(file.as_ref())?[0].0 {
        super::key::Private::Native { secret, .. } => Ok(*secret.bytes()),
        super::key::Private::Plugin(_) => unreachable!(),
    }
}

#[test]
fn every_spelling_of_a_symmetric_key_is_the_same_key() {
    let bytes: [u8; 32] = std::array::from_fn(|i| 0xe0 + i as u8);
    let hrp = Hrp::parse("aegisx-key-").unwrap();
    let text = bech32::encode_upper::<Bech32>(hrp, &bytes).unwrap();
    let spellings = [
        text.clone(),
        text.to_lowercase(),
        format!("\u{feff}# old\r\n\r\n  {text}\t # note\r\n"),
        format!("# old\r{text}\r"),
        hex::encode_upper(bytes),
        "4OHi4+Tl5ufo6err7O3u7/Dx8vP09fb3+Pn6+/z9/v8=\n".into(),
        "4OHi4-Tl5ufo6err7O3u7_Dx8vP09fb3-Pn6-_z9_v8=".into(),
    ];
    for spelling in spellings {
        assert_eq!(key_bytes(&spelling).unwrap(), bytes);
    }
    assert_eq!(key_bytes(bytes).unwrap(), bytes);

    let mut written = Vec::new();
    text.parse::<SecretKey>().unwrap().write_to(&mut written).unwrap();
    assert_eq!(written, format!("{text}\n").as_bytes());
    assert!(key_bytes(bech32::encode_upper::<Bech32m>(hrp, &bytes).unwrap()).is_err());
}

#[test]
fn thirty_two_bytes_are_a_raw_key_exactly_when_they_are_not_text() {
    for start in [&[0xff, 0xfe][..], &[0xfe, 0xff], b"Salted__", &[0xc3, 0x0d, 0x04], b"#"] {
        let raw = [start, &[0x9c; 32][start.len()..]].concat();
        assert_eq!(key_bytes(&raw).unwrap(), &raw[..]);
    }
    let utf16: Vec<_> =
        "\u{feff}fifteen letters".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in
        [&b"correct horse battery staple 42\n"[..], b"000102030405060708090a0b0c0d0e0f", &utf16]
    {
        assert!(text.len() == 32 && key_bytes(text).is_err());
    }
}

#[test]
fn a_zeroed_file_is_no_raw_key() {
    assert!(key_bytes([0; 32]).unwrap_err().to_string().contains("only zeros"));
    assert_eq!(key_bytes("00".repeat(32)).unwrap(), [0; 32]);
}

#[test]
fn a_point_of_small_order_is_no_recipient() {
    let zero = bech32::encode::<Bech32>(Hrp::parse("age").unwrap(), &[0; 32]).unwrap();
    assert_eq!(zero.parse::<Recipient>().unwrap_err().to_string(), "not a valid public key");
}

#[test]
fn a_passphrase_is_measured_after_normalization() {
    let same = |a: &str, b: &str| Passphrase::new(a).unwrap() == Passphrase::new(b).unwrap();
    assert!(same(&"e\u{301}".repeat(2048), &"é".repeat(2048)));
    assert!(!same("a", "a ") && !same("a", "A") && !same("ﬁ", "fi"));
    assert!(Passphrase::new("é".repeat(2048) + "a").is_err());
}

#[test]
fn argon2_matches_the_reference_program() {
    // printf 'café' | argon2 0123456789abcdef -id -t 2 -k 4100 -p 3 -r
    let params = Argon2Params {
        cost: Argon2Cost { memory_kib: 4100, passes: 2, lanes: 3 },
        salt: *b"0123456789abcdef",
    };
    for threads in [1, 4] {
        let secret = Stretcher { threads, ..Stretcher::default() }
            .stretch("café".as_bytes(), params)
            .unwrap();
        assert_eq!(
            hex::encode(secret.bytes()),
            "693a583d2a264abea15069a1d4dba4476890e7e53d6b5461a31c450615220f57"
        );
    }
}

#[test]
fn the_cost_limit_bounds_memory_and_summed_work() {
    let cost = |gib: u32, passes| Argon2Cost { memory_kib: gib << 20, passes, lanes: 1 };
    let allows = |costs: &[Argon2Cost]| Stretcher::default().check(costs.to_vec()).is_ok();
    assert!(allows(&[cost(2, 8)]) && allows(&[cost(1, 1); 16]));
    assert!(!allows(&[cost(3, 1)]) && !allows(&[cost(2, 9)]) && !allows(&[cost(1, 1); 17]));
}

#[test]
fn debug_output_holds_no_secret() {
    let key: SecretKey = "ab".repeat(32).parse().unwrap();
    let shown = format!(
        "{:?}",
        crate::Encryptor::new().key(&key).passphrase(&Passphrase::new("hunter2").unwrap())
    );
    assert!(shown.contains("Symmetric") && !shown.contains("hunter2") && !shown.contains("171"));
}

/// Stands for a token that needs a touch for each slot.
#[derive(Debug, Default)]
struct Token(AtomicUsize);

impl Unwrap for Token {
    fn may_open(&self, kind: SlotType) -> bool {
        kind == SlotType::Symmetric
    }

    fn unwrap(&self, trial: &mut Trial) -> Result<()> {
        let touch = |_: &_| {
            self.0.fetch_add(1, Ordering::Relaxed);
            Ok(Secret::from_slice(&[7; 32]))
        };
        trial.try_slots_once(touch).map(drop)
    }
}

#[test]
fn a_credential_is_asked_about_each_slot_once_whatever_is_done_with_the_file() {
    let two_slots = crate::Encryptor::new().key(&"01".repeat(32).parse().unwrap()).key(&key());
    let mut bytes = file_of(two_slots.segment_size(S).new_file().unwrap(), &data(3 * S), false);
    bytes[2 * S] ^= 1;
    let (token, mut decryptor) = (Arc::new(Token::default()), crate::Decryptor::new());
    decryptor.unwrappers.list.push(token.clone());

    let mut file = crate::EncryptedFile::open(source(&bytes, true, 0)).unwrap();
    let mut file = file.unlock(&decryptor).unwrap();
    assert!(file.verify(drop).is_err() && file.survey(drop).unwrap().lost.len() == 1);
    assert_eq!(file.slots_opened_by(&decryptor).unwrap(), [false, true]);
    assert_eq!(token.0.load(Ordering::Relaxed), 2);
}
