//! Agreement with libaegis, an independent implementation by the RFC's authors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::mode::TILE;
use super::{Cipher, Message, Sealed, batch};

fn seal_with_libaegis(message: &Message) -> Sealed {
    let Message { cipher, key, nonce, ad, plaintext } = message;
    macro_rules! seal {
        ($module:ident::$aead:ident) => {{
            use aegis::$module::$aead;
            let (key, nonce) = (key[..].try_into().unwrap(), nonce[..].try_into().unwrap());
            let (ciphertext, long_tag) = $aead::new(key, nonce).encrypt(plaintext, ad);
            let (_, short_tag) = $aead::new(key, nonce).encrypt(plaintext, ad);
            Sealed { ciphertext, short_tag, long_tag }
        }};
    }
    match cipher {
        Cipher::Aegis128L => seal!(aegis128l::Aegis128L),
        Cipher::Aegis128X2 => seal!(aegis128x2::Aegis128X2),
        Cipher::Aegis128X4 => seal!(aegis128x4::Aegis128X4),
        Cipher::Aegis256 => seal!(aegis256::Aegis256),
        Cipher::Aegis256X2 => seal!(aegis256x2::Aegis256X2),
        Cipher::Aegis256X4 => seal!(aegis256x4::Aegis256X4),
    }
}

#[test]
fn batches_of_every_width_agree() {
    for cipher in Cipher::ALL {
        let all = batch::messages(cipher, batch::MOST, TILE + 701);
        let sealed = all.iter().map(seal_with_libaegis).map(|it| (it.ciphertext, it.long_tag));
        batch::assert_batches_seal_as(&all, &Vec::from_iter(sealed));
    }
}

/// Mostly short, often near the end of a tile, and sometimes past a whole segment.
fn length() -> impl Strategy<Value = usize> {
    prop_oneof![
        10 => 0..700_usize,
        5 => (1..4_usize, 0..260_usize).prop_map(|(tiles, extra)| tiles * TILE - 130 + extra),
        1 => 0..70_000_usize,
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(10032),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_backend_agrees(
        seed: usize,
        ad_len in prop_oneof![Just(0), length()],
        len in length(),
        misalignment in 0..64_usize,
    ) {
        for cipher in Cipher::ALL {
            let message = Message::from_seed(cipher, seed, ad_len, len);
            message.assert_seals_as(&seal_with_libaegis(&message), misalignment);
        }
    }
}
