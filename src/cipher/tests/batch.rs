//! Messages that run side by side, against the same messages one at a time.

use super::super::mode::{self, Data, MAX_COMB, MAX_STEP, TILE};
use super::{Cipher, ENGINES, Engine, Message, noise, report};

/// No step, a partial one, the loop after the unrolled one, and a second tile.
const LENGTHS: [usize; 5] = [0, 5, 3 * MAX_STEP, 9 * MAX_STEP + 17, TILE + MAX_STEP];
/// Two full combs, and one message that is left over.
pub(super) const MOST: usize = 2 * MAX_COMB + 1;

/// Messages with one key, and with a nonce and a plaintext each.
pub(super) fn messages(cipher: Cipher, count: usize, len: usize) -> Vec<Message> {
    let key = noise(len, cipher.key_len());
    let message = |seed| Message { key: key.clone(), ..Message::from_seed(cipher, seed, 0, len) };
    (len + 1..).take(count).map(message).collect()
}

/// A text, and the tag that goes with it.
pub(super) type Tagged = (Vec<u8>, [u8; 32]);

/// Runs `inputs` as a batch, and returns the outputs. A place `apart` starts out full of 0xa5.
fn run(
    messages: &[Message],
    inputs: &[Tagged],
    apart: bool,
    run: impl FnOnce(&mut [mode::Message]),
) -> Vec<Tagged> {
    let blank = |text: &Vec<u8>| if apart { vec![0xa5; text.len()] } else { text.clone() };
    let mut outputs: Vec<_> = inputs.iter().map(|(text, _)| blank(text)).collect();
    let mut batch = Vec::new();
    for ((message, (input, tag)), output) in messages.iter().zip(inputs).zip(&mut outputs) {
        let data =
            if apart { Data::new(input, output).unwrap() } else { output[..].as_mut().into() };
        batch.push(mode::Message { nonce: &message.nonce, data, tag: *tag });
    }
    run(&mut batch);
    let tags: Vec<_> = batch.iter().map(|message| message.tag).collect();
    outputs.into_iter().zip(tags).collect()
}

/// The number of authentic messages, and every output.
fn open(engine: Engine, all: &[Message], sealed: &[Tagged], apart: bool) -> (usize, Vec<Vec<u8>>) {
    let mut count = 0;
    let open =
        |batch: &mut [mode::Message]| count = engine.open_batch(all[0].cipher, &all[0].key, batch);
    let outputs = run(all, sealed, apart, open);
    (count, outputs.into_iter().map(|(text, _)| text).collect())
}

/// Asserts that every engine seals each number of `all` as `expected`, and opens them again.
pub(super) fn assert_batches_seal_as(all: &[Message], expected: &[Tagged]) {
    let Message { cipher, key, plaintext, .. } = &all[0];
    let plain: Vec<_> = all.iter().map(|message| (message.plaintext.clone(), [0; 32])).collect();
    for &(name, engine) in &*ENGINES {
        for (count, apart) in (1..=all.len()).flat_map(|count| [(count, false), (count, true)]) {
            let case = format!("{count} of {} bytes, {cipher} on {name}", plaintext.len());
            let sealed = run(all, &plain[..count], apart, |it| engine.seal_batch(*cipher, key, it));
            assert!(sealed == expected[..count], "{case}");
            let (authentic, opened) = open(engine, all, &sealed, apart);
            assert_eq!(authentic, count, "{case}");
            assert!(opened.iter().eq(plain[..count].iter().map(|(text, _)| text)), "{case}");
        }
    }
}

fn seal_singly(all: &[Message]) -> Vec<Tagged> {
    let seal = |Message { cipher, key, nonce, plaintext, .. }: &Message| {
        let mut data = plaintext.clone();
        let tag = ENGINES[0].1.seal(*cipher, key, nonce, &[], &mut data);
        (data, tag)
    };
    all.iter().map(seal).collect()
}

#[test]
fn a_batch_of_any_width_gives_the_bytes_of_single_messages() {
    for cipher in Cipher::ALL {
        for len in LENGTHS {
            let all = messages(cipher, MOST, len);
            assert_batches_seal_as(&all, &seal_singly(&all));
        }
    }
    report("The comparison of batches with single messages");
}

#[test]
fn one_wrong_tag_among_several_releases_only_the_messages_before_it() {
    for cipher in Cipher::ALL {
        let all = messages(cipher, MOST, 2 * MAX_STEP + 5);
        for (forged, apart) in (0..MOST).flat_map(|forged| [(forged, false), (forged, true)]) {
            let mut sealed = seal_singly(&all);
            sealed[forged].1[31 - 7 * forged] ^= 1;
            for &(name, engine) in &*ENGINES {
                let case = format!("message {forged}, {cipher} on {name}");
                let (authentic, outputs) = open(engine, &all, &sealed, apart);
                assert_eq!(authentic, forged, "{case}");
                for (index, output) in outputs.iter().enumerate() {
                    let is_all = |value| output.iter().all(|&byte| byte == value);
                    let is_untouched =
                        if apart { is_all(0xa5) } else { *output == sealed[index].0 };
                    let is_right = match index < forged {
                        true => *output == all[index].plaintext,
                        false => is_all(0) || index > forged && is_untouched,
                    };
                    assert!(is_right, "output {index}: {case}");
                }
            }
        }
    }
}

#[test]
#[should_panic = "lengths in a batch"]
fn messages_of_unequal_length_are_not_silently_cut() {
    let all = messages(Cipher::Aegis256, 2, 0);
    let inputs = [(vec![0; 16], [0; 32]), (vec![0; 32], [0; 32])];
    run(&all, &inputs, false, |it| ENGINES[0].1.seal_batch(Cipher::Aegis256, &all[0].key, it));
}
