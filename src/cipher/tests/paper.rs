//! The appendix of Frank Denis, "Adding more parallelism to the AEGIS authenticated encryption
//! algorithms". Its lane context is the index alone; the RFC later added ν - 1.

use super::reference::{self, sum};
use super::{Cipher, Message};

/// The ciphertext in hexadecimal and the last state, for the appendix's two messages.
fn appendix(cipher: Cipher) -> [(String, Vec<u128>); 2] {
    [0, 1].map(|present| {
        let message = Message {
            cipher,
            key: (0x00..).take(cipher.key_len()).collect(),
            nonce: (0x10..).take(cipher.key_len()).collect(),
            ad: [1, 2, 3, 4].repeat(2 * present),
            plaintext: [5, 6, 7, 8].repeat(3 * present),
        };
        let (ciphertext, state) = reference::encrypt(&message, 0);
        (hex::encode(ciphertext), state)
    })
}

#[test]
fn aegis_256x2_reproduces_exactly() {
    let [(_, empty), (ciphertext, state)] = appendix(Cipher::Aegis256X2);
    assert_eq!(sum(&empty), 0xddbc7695b01623f82eee962f160bf267);
    assert_eq!(ciphertext, "a0b3f5b6b93db779c9d1b9de");
    assert_eq!(sum(&state), 0xfd2e93a6eb0b74dc30eb984fbec1d657);
}

#[test]
fn aegis_128x2_reproduces_once_its_tags_leave_out_s5_and_s6() {
    let [(_, empty), (ciphertext, state)] = appendix(Cipher::Aegis128X2);
    assert_eq!(ciphertext, "985bac76fe1cefaa0b24d4d2");
    // As printed.
    assert_eq!(sum(&empty[..5]), 0xd180aa6a90f29dedd6825b8c053f599b);
    assert_eq!(sum(&state[..5]), 0x790b9a7342ee72e8b45202cd9c6195cf);
    // As they should have been.
    assert_eq!(sum(&empty[..7]), 0xdf5b76dbe5f2acd08523a284f3b90219);
    assert_eq!(sum(&state[..7]), 0x7f683fe3c1ddeef54759ea8f890a64ef);
}
