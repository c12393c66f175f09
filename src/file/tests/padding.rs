//! Padmé, and padding that a writer got wrong.

use std::io::Read;

use crate::file::fixtures::*;
use crate::payload::padding::{padding, padme};
use crate::*;

#[test]
fn padme_keeps_the_top_bits() {
    // Worked by hand: 1,000 has 9 bits after its leading one, of which 4 are kept.
    let known = [
        (0, 0),
        (1, 1),
        (7, 7),
        (9, 10),
        (129, 144),
        (1000, 1024),
        (65_537, 67_584),
        ((1 << 30) + 1, (1 << 30) + (1 << 25)),
    ];
    for (len, rounded) in known {
        assert_eq!(padme(len), rounded);
    }
    for len in (1..100_000).chain((17..63).map(|bits| (1 << bits) + 1)) {
        let rounded = padme(len);
        assert!(
            rounded >= len
                && (rounded - len) as f64 <= 0.12 * len as f64
                && padme(rounded) == rounded
        );
    }
}

#[test]
fn the_noise_is_centred_13_sigma_above_the_bucket() {
    let extra = |_| {
        let mut bytes = Vec::new();
        padding(1_000_001).unwrap().read_to_end(&mut bytes).unwrap();
        let (zeros, count) = bytes.split_last_chunk().unwrap();
        assert!(
            u64::from_le_bytes(*count) == zeros.len() as u64 && zeros.iter().all(|&byte| byte == 0)
        );
        (zeros.len() + 1_000_001 - 1_015_808) as f64
    };
    let extras: Vec<_> = (0..100).map(extra).collect();
    let mean = extras.iter().sum::<f64>() / 100.0;
    let deviation = (extras.iter().map(|extra| (extra - mean).powi(2)).sum::<f64>() / 99.0).sqrt();
    // Seven standard errors each: wrong by chance less than once in 10^10 runs.
    assert!((mean - 13.0 * 19_600.0).abs() < 0.7 * 19_600.0, "{mean}");
    assert!((0.5..1.5).contains(&(deviation / 19_600.0)), "{deviation}");
}

#[test]
fn malformed_padding_is_damage() {
    let with_count = |body: &[u8], count: u64| [body, &count.to_le_bytes()].concat();
    for plaintext in [
        vec![],
        vec![0; 7],
        with_count(&[0; 5], 6),
        with_count(&[1, 0, 0], 3),
        with_count(&[0; 2 * S], u64::MAX),
    ] {
        let file = file_of(new_file(true), &plaintext, false);
        let (_, result) = decrypted(source(&file, true, 0), 1);
        assert!(matches!(result, Err(Error::DamagedPadding)), "{result:?}");
    }
}
