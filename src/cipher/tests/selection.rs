//! Choosing a cipher and a backend, and the known-answer check.

use super::super::mode::{Direction, MAX_COMB};
use super::super::{Backend, BackendError, Family, cpu_features, self_test};
use super::{Cipher, ENGINES, Engine, Flavour, names_in};

#[test]
fn a_family_and_nu_name_each_cipher() {
    for cipher in Cipher::ALL {
        assert_eq!(Cipher::new(cipher.family(), cipher.nu()), Some(cipher));
    }
    for nu in [0, 3, 8] {
        assert_eq!(Cipher::new(Family::Aegis128X, nu), None);
    }
    for (_, engine) in &*ENGINES {
        for family in [Family::Aegis128X, Family::Aegis256X] {
            assert_eq!(engine.preferred(family).family(), family);
        }
    }
}

#[test]
fn a_backend_is_supported_exactly_if_its_features_are_there() {
    let features = cpu_features();
    for (backend, needs) in [
        (Backend::Vaes512, &["vaes", "avx512f", "avx512vl"][..]),
        (Backend::Vaes256, &["vaes", "avx2"]),
        (Backend::Aesni, &["aes"]),
        (Backend::Neon, &["aes", "neon"]),
        (Backend::Soft, &[]),
    ] {
        let foreign = backend == Backend::Aesni && !cfg!(target_arch = "x86_64");
        let capable = !foreign && needs.iter().all(|need| features.contains(need));
        let supported = Engine::new(backend).err() != Some(BackendError::Unsupported);
        assert_eq!(supported, capable, "{backend}");
    }
}

#[test]
fn every_backend_but_soft_can_run_bare_aes_rounds() {
    assert_eq!(Family::Aegis128X.aes_rounds(64 << 10), 16_384);
    assert_eq!(Family::Aegis256X.aes_rounds(64 << 10), 24_576);
    for &(name, engine) in &*ENGINES {
        for len in [0, 1, 4096] {
            assert_eq!(engine.spin_aes(Family::Aegis256X, len), name != "soft");
        }
    }
}

#[test]
fn auto_takes_the_best_working_backend() {
    let mut failed = Vec::new();
    let engine = Engine::auto(|backend| failed.push(backend.name())).unwrap();
    assert_eq!(engine.backend(), ENGINES[0].1.backend());
    assert_eq!(failed, names_in("AEGISX_EXPECT_BROKEN"));
}

#[test]
fn auto_reports_each_failed_check_and_moves_on() {
    let start = |backend| match backend {
        Backend::Vaes256 | Backend::Aesni => Err(BackendError::FailedSelfTest),
        Backend::Vaes512 | Backend::Neon => Err(BackendError::Unsupported),
        Backend::Soft => Engine::new(backend),
    };
    let mut failed = Vec::new();
    let engine = Engine::first_working(start, |backend| failed.push(backend));
    assert_eq!(engine.map(Engine::backend), Some(Backend::Soft));
    assert_eq!(failed, [Backend::Vaes256, Backend::Aesni]);
}

#[test]
fn auto_gives_up_when_every_check_fails() {
    let mut failed = Vec::new();
    let engine = Engine::first_working(|_| Err(BackendError::FailedSelfTest), |b| failed.push(b));
    assert!(engine.is_none());
    assert_eq!(failed, Backend::ALL);
}

/// Runs the check on a working backend, with `fault` applied to the data and the tag of message
/// `number` of each run.
fn passes_with(number: usize, fault: impl Fn(Cipher, Direction, &mut [u8], &mut [u8])) -> bool {
    let flavour = Flavour::detect().find(|flavour| flavour.name() == ENGINES[0].0);
    self_test::passes(&|job, messages| {
        flavour.unwrap().run(job, messages);
        let message = &mut messages[number];
        fault(job.cipher, job.direction, message.data.get_out(), &mut message.tag[..job.tag_len]);
    })
}

#[test]
fn the_check_catches_one_wrong_bit_in_any_output() {
    assert!(passes_with(0, |_, _, _, _| {}));
    for (cipher, number) in Cipher::ALL.into_iter().zip((0..=MAX_COMB).cycle()) {
        for direction in [Direction::Encrypt, Direction::Decrypt] {
            for in_tag in [false, true] {
                assert!(!passes_with(number, |c, d, data, tag| {
                    let output = if in_tag { tag } else { data };
                    *output.last_mut().unwrap() ^= u8::from((c, d) == (cipher, direction));
                }));
            }
        }
    }
}
