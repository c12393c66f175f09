//! `seal` and `open`, on every target.

use super::super::mode::{MAX_STEP, TILE};
use super::{Cipher, ENGINES, Message, reference, report};

#[test]
fn every_backend_agrees_with_the_reference() {
    let around = |len: usize| [len - 1, len, len + 1];
    let lengths = (0..=MAX_STEP + 1)
        .chain(around(4 * MAX_STEP))
        .chain(around(TILE))
        .chain([2 * TILE + 7 * MAX_STEP + 50]);
    for len in lengths {
        for cipher in Cipher::ALL {
            let ad_len = len * 37 % (MAX_STEP + 2);
            let message = Message::from_seed(cipher, len, ad_len, len);
            message.assert_seals_as(&reference::seal(&message), len % 64);
        }
    }
    report("The comparison with the reference");
}

#[test]
fn a_change_to_any_input_is_refused_and_the_data_wiped() {
    let changes: [fn(&mut Message, &mut Vec<u8>); 8] = [
        |message, _| *message.key.last_mut().unwrap() ^= 1,
        |message, _| *message.nonce.last_mut().unwrap() ^= 1,
        |message, _| message.ad[0] ^= 1,
        |message, _| message.ad.push(0),
        |_, ciphertext| ciphertext[0] ^= 1,
        |_, ciphertext| *ciphertext.last_mut().unwrap() ^= 0x80,
        |_, ciphertext| ciphertext.truncate(MAX_STEP),
        |_, ciphertext| ciphertext.push(0),
    ];
    for cipher in Cipher::ALL {
        for change in changes {
            let mut message = Message::from_seed(cipher, 1, 5, MAX_STEP + 5);
            let mut sealed = reference::seal(&message);
            change(&mut message, &mut sealed.ciphertext);
            message.assert_refuses(&sealed.ciphertext, &sealed.short_tag);
            message.assert_refuses(&sealed.ciphertext, &sealed.long_tag);
        }
    }
}

#[test]
fn every_byte_of_a_tag_counts() {
    let message = Message::from_seed(Cipher::Aegis128X2, 2, 0, 5);
    let sealed = reference::seal(&message);
    for i in 0..32 {
        let (mut short_tag, mut long_tag) = (sealed.short_tag, sealed.long_tag);
        short_tag[i % 16] ^= 1;
        long_tag[i] ^= 1;
        message.assert_refuses(&sealed.ciphertext, &short_tag);
        message.assert_refuses(&sealed.ciphertext, &long_tag);
    }
}

#[test]
#[should_panic = "key length"]
fn a_long_key_is_not_silently_cut() {
    let (_, engine) = ENGINES[0];
    let _ = engine.seal::<16>(Cipher::Aegis128L, &[0; 32], &[0; 16], &[], &mut []);
}

#[test]
#[should_panic = "nonce length"]
fn a_long_nonce_is_not_silently_cut() {
    let (_, engine) = ENGINES[0];
    let _ = engine.seal::<16>(Cipher::Aegis128L, &[0; 16], &[0; 32], &[], &mut []);
}
