//! What a run leaves in the vector registers.

use super::super::flavour::native::shield::probe::{fill_registers, registers_after};
use super::super::flavour::native::shield::shielded;
use super::super::mode::{self, MAX_COMB};
use super::{Cipher, ENGINES, Message};

#[test]
fn every_register_is_cleared() {
    assert!(registers_after(&mut fill_registers).contains(&u8::MAX), "the probe is blind");
    let left = registers_after(&mut || shielded(fill_registers));
    assert!(left.iter().all(|&byte| byte == 0), "{left:02x?}");
}

#[test]
fn sealing_and_opening_leave_nothing_but_the_public_tag() {
    for (name, engine) in &*ENGINES {
        for cipher in Cipher::ALL {
            let Message { key, nonce, ad, plaintext: mut data, .. } =
                Message::from_seed(cipher, 3, 5, 1000);
            let (mut tag, mut verdicts) = ([0; 16], [false; 2]);
            let mut left =
                registers_after(&mut || tag = engine.seal(cipher, &key, &nonce, &ad, &mut data));
            // The second time, the data is no longer what was sealed.
            for opened in &mut verdicts {
                left.extend(registers_after(&mut || {
                    *opened = engine.open(cipher, &key, &nonce, &ad, &mut data, &tag).is_ok();
                }));
            }
            assert_eq!(verdicts, [true, false]);
            for block in left.as_chunks().0 {
                assert!([[0; 16], tag].contains(block), "{cipher} on {name} left {block:02x?}");
            }
        }
    }
}

#[test]
fn a_batch_leaves_nothing() {
    for (name, engine) in &*ENGINES {
        for cipher in Cipher::ALL {
            let (key, mut data) = (&[7; 32][..cipher.key_len()], [[1; 1000]; MAX_COMB]);
            let mut batch = data.each_mut().map(|it| mode::Message {
                nonce: key,
                data: it.as_mut_slice().into(),
                tag: [0; _],
            });
            let mut left = registers_after(&mut || engine.seal_batch(cipher, key, &mut batch));
            let mut authentic = 0;
            left.extend(registers_after(&mut || {
                authentic = engine.open_batch(cipher, key, &mut batch)
            }));
            assert_eq!(authentic, MAX_COMB);
            assert!(left.iter().all(|&byte| byte == 0), "{cipher} on {name} left {left:02x?}");
        }
    }
}
