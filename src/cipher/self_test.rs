//! The known-answer check that a backend passes before it touches a user's data.
//!
//! It guards against a faulty CPU, emulator or compiler. QEMU 7.2, for one, gets the upper lane
//! of 256-bit VAES wrong: files written there would open nowhere else.

use std::array;

use super::Cipher;
use super::mode::{Direction, Job, MAX_COMB, MAX_STEP, Message, TILE};

/// For every cipher, this reaches a second tile, leaves the unrolled loop an odd step, and ends
/// in a partial one.
const DATA_LEN: usize = TILE + MAX_STEP + 125;
const AD_LEN: usize = MAX_STEP + 3;

/// The short tag, then the halves of the long tag, for each of `Cipher::ALL`.
const TAGS: [[u128; 3]; 6] = [
    [
        0xc13ade71d3874bc97be7219ebefbd0f8,
        0xf5f238310e87e4ada8a73186645d8dc9,
        0x73240f69f71183fb8d800c42cd0bb861,
    ],
    [
        0x6ae8135627794c65c64ec4763d12e58b,
        0xa06e36be001455dc9b257acde0f038dc,
        0xbddf1eeacc8562e7b9a1ecccd48b08f9,
    ],
    [
        0x29d186dc420496df5b0a4a675156ed27,
        0x67604f1202750ca3b113d878c460c23a,
        0xa94f7a4b0178d059e432692235b5a621,
    ],
    [
        0x4c653c9beeef12e2fb5b924ed52c9c48,
        0x2be5526fd2b23214d2676a356ef9eeb2,
        0x67806ef43c5d20f6293cf87bbbd572fa,
    ],
    [
        0xee0b7daea813c77ca4f775faeee54098,
        0x8a8d4ea919e34e6ce1909cae8bc326b5,
        0x64863307b1f089104567e9546526662d,
    ],
    [
        0x1b5df40f85bf14149b24027bb4e82fae,
        0xfc25dcbfb656b7b9a6c8b20956c8e80c,
        0xe77828b033e9a3ad3decb072e220c7a2,
    ],
];

/// Whether `run` computes every cipher correctly, in both directions and with both tag sizes.
///
/// A tag covers the plaintext, so on encryption it says nothing about the keystream. The check
/// therefore starts by decrypting a fixed ciphertext, where it does, and then encrypts it back.
/// It runs a full comb of copies and one more. The others have another nonce than the first, and must
/// agree with the last, which runs alone. That shows if the messages of a comb get mixed up.
pub(super) fn passes(run: &dyn Fn(Job<'_>, &mut [Message<'_>])) -> bool {
    let pattern: [u8; DATA_LEN] = array::from_fn(|i| (i ^ (i >> 8)) as u8);
    let mut copies = [pattern; MAX_COMB + 1];
    Cipher::ALL.into_iter().zip(TAGS).all(|(cipher, expected)| {
        let (key, nonce) = (&pattern[..cipher.key_len()], &pattern[32..][..cipher.key_len()]);
        let expected = expected.map(u128::to_be_bytes);
        let (short, long) = expected.as_flattened().split_at(16);
        let gives = |(direction, tag): (Direction, &[u8])| {
            let job =
                Job { cipher, direction, key, ad: &pattern[64..][..AD_LEN], tag_len: tag.len() };
            let mut nonces = [nonce].into_iter();
            let mut messages = copies.each_mut().map(|copy| Message {
                nonce: nonces.next().unwrap_or(key),
                data: copy.as_mut_slice().into(),
                tag: [0; _],
            });
            run(job, &mut messages);
            let [first, others @ .., last] = &messages;
            first.tag.starts_with(tag)
                && first.tag != last.tag
                && others.iter().all(|it| it.tag == last.tag)
        };
        [(Direction::Decrypt, long), (Direction::Encrypt, short)].into_iter().all(gives)
            && copies.iter().all(|copy| *copy == pattern)
    })
}
