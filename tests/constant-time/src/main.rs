//! Checks that secrets steer no branch and no address in release code. Run it with
//! `.ci/constant-time`.

#[allow(dead_code, unused_imports, reason = "only sealing and opening handle secrets")]
#[path = "../../../src/cipher/mod.rs"]
mod cipher;
mod memcheck;
#[allow(dead_code, reason = "`sample` only repeats `attempt` until one is accepted")]
#[path = "../../../src/sampler/mod.rs"]
mod sampler;

use std::array;
use std::hint::black_box;
use std::process::ExitCode;

use cipher::{Backend, Cipher, Data, Engine, MAX_COMB, Message, tags_match};
use memcheck::{count_leaks, declassify, is_secret, secret};
use sampler::gaussian::gaussian;

/// Reaches a second tile, the loop after the unrolled one, and a partial step.
const DATA_LEN: usize = 4096 + 128 + 125;
const AD: [u8; 131] = [3; _];

#[derive(Default)]
struct Report {
    failed: bool,
}

impl Report {
    /// Checks that `work` branches or indexes on a secret exactly `expected` times.
    fn check(&mut self, name: &str, expected: usize, work: impl FnOnce()) {
        let found = count_leaks(work);
        let verdict = if found == expected { "ok" } else { "FAILED" };
        println!("{verdict:6} {found} of {expected} expected: {name}");
        self.failed |= found != expected;
    }
}

fn main() -> ExitCode {
    let mut report = Report::default();
    check_controls(&mut report);
    check_tag_comparison::<16>(&mut report);
    check_tag_comparison::<32>(&mut report);
    for backend in [Backend::Aesni, Backend::Soft] {
        let engine = Engine::new(backend).expect("the backend runs here");
        for cipher in Cipher::ALL {
            check_cipher::<16>(&mut report, engine, cipher);
            check_cipher::<32>(&mut report, engine, cipher);
            check_batch(&mut report, engine, cipher);
        }
    }
    check_sampler(&mut report);
    ExitCode::from(u8::from(report.failed))
}

/// Leaks on purpose, to show that leaks are seen.
fn check_controls(report: &mut Report) {
    report.check("control, a table look-up", 1, || {
        let table = black_box([0_u8; 256]);
        black_box(table[usize::from(secret(7_u8))]);
    });
    report.check("control, a comparison that stops early", 1, || {
        let (a, b) = (secret([1_u8; 16]), [2; 16]);
        black_box(a.iter().zip(b).all(|(&a, b)| black_box(a) == b));
    });
}

fn check_tag_comparison<const TAG: usize>(report: &mut Report) {
    report.check(&format!("comparing {TAG}-byte tags"), 0, || {
        for other in [1, 2] {
            let verdict = tags_match(&secret([1; TAG]), &secret([other; TAG]));
            assert!(is_secret(&verdict));
            assert_eq!(bool::from(declassify(verdict)), other == 1);
        }
    });
}

/// The nonce is secret here too, since it may be derived from a key.
fn check_cipher<const TAG: usize>(report: &mut Report, engine: Engine, cipher: Cipher) {
    let name = format!("{cipher} on {}, {TAG}-byte tag", engine.backend());
    let (key, nonce) = (secret([1; 32]), secret([2; 32]));
    let (key, nonce) = (&key[..cipher.key_len()], &nonce[..cipher.key_len()]);
    let mut data = secret([4; DATA_LEN]);
    let mut tag = [0; TAG];

    report.check(&format!("{name}, seal"), 0, || {
        tag = engine.seal(cipher, key, nonce, &AD, &mut data);
        assert!(is_secret(&tag) && is_secret(&data));
    });

    // The one branch is on the verdict, which is public.
    for (case, flip) in [("open", 0), ("open a forgery", 1)] {
        let (mut data, mut tag) = (data, tag);
        tag[0] ^= flip;
        report.check(&format!("{name}, {case}"), 1, || {
            let verdict = engine.open(cipher, key, nonce, &AD, &mut data, &tag);
            assert_eq!(declassify(verdict).is_ok(), flip == 0);
        });
    }
}

/// Valgrind has no VAES. On `aesni`, AEGIS-256 is the cipher whose messages run side by side, in
/// the same generic code as on the wider backends.
fn check_batch(report: &mut Report, engine: Engine, cipher: Cipher) {
    const COUNT: usize = MAX_COMB + 1;
    let name = format!("{cipher} on {}, a batch", engine.backend());
    let (key, nonce) = (secret([1; 32]), secret([2; 32]));
    let (key, nonce) = (&key[..cipher.key_len()], &nonce[..cipher.key_len()]);
    let mut data = secret([[4; DATA_LEN]; COUNT]);
    let mut tags = [[0; 32]; COUNT];

    report.check(&format!("{name}, seal"), 0, || {
        let in_place = |data| Message { nonce, data, tag: [0; _] };
        let mut batch = data.each_mut().map(|data| in_place(data.as_mut_slice().into()));
        engine.seal_batch(cipher, key, &mut batch);
        tags = batch.map(|message| message.tag);
        assert!(tags.iter().all(is_secret) && data.iter().all(is_secret));
    });

    // There is one branch on each verdict, up to the first that fails.
    for authentic in 0..=COUNT {
        let mut outputs = [[0; DATA_LEN]; COUNT];
        let mut batch = Vec::new();
        for ((input, output), mut tag) in data.iter().zip(&mut outputs).zip(tags) {
            tag[0] ^= u8::from(batch.len() == authentic);
            batch.push(Message { nonce, data: Data::new(input, output).unwrap(), tag });
        }
        let verdicts = COUNT.min(authentic + 1);
        report.check(&format!("{name}, open {authentic} of {COUNT}"), verdicts, || {
            assert_eq!(declassify(engine.open_batch(cipher, key, &mut batch)), authentic);
        });
    }
}

fn check_sampler(report: &mut Report) {
    report.check("the Gaussian function", 0, || {
        for x in (0..=sampler::TAIL_CUT).step_by(sampler::SIGMA as usize / 4) {
            assert!(is_secret(&gaussian(secret(x))));
        }
    });
    report.check("an attempt of the sampler", 0, || {
        for seed in 0..=u8::MAX {
            let random = secret(array::from_fn(|i| seed.wrapping_mul(2 * i as u8 + 1)));
            let (candidate, accepted) = sampler::attempt(&random);
            assert!(is_secret(&candidate) && is_secret(&accepted));
        }
    });
}
