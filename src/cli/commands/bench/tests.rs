//! The verdicts, and how they are told, from made-up measurements.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::json::json;
use super::text::text;
use crate::bench::disk::DiskRates;
use crate::bench::findings::Findings;
use crate::bench::kdf::Trial;
use crate::bench::measure::{BatchRates, Case, FAMILIES, Limit, Measured, Measurements, Rate};
use crate::cipher::{Backend, Cipher};
use crate::format::Argon2Cost;

const RATES: [f64; 6] = [8000.0, 9000.0, 7000.0, 5000.0, 5400.0, 6000.0];

/// One rate for each cipher, and twice that on two threads. The limits are 10,000 and 7,500.
fn findings(rates: [f64; 6], spread: f64, waiting: f64) -> Findings {
    let (backend, bytes) = (Backend::Aesni, 64 << 10);
    let (mut results, mut limits) = (Vec::new(), Vec::new());
    for threads in [1, 2] {
        let rate = |one_core: f64| Rate { mib_per_s: one_core * threads as f64, spread };
        results.extend(Cipher::all().zip(rates.map(rate)).map(|(cipher, rate)| Measured {
            case: Case { backend, cipher, bytes, threads },
            encrypt: rate,
            decrypt: rate,
            batch: BatchRates { encrypt: rate, decrypt: rate },
        }));
        let families = FAMILIES.into_iter().zip([7500.0, 10_000.0].map(rate));
        limits.extend(families.map(|(family, rate)| Limit { family, threads, rate }));
    }
    Findings {
        date: SystemTime::UNIX_EPOCH + Duration::from_secs(1_769_826_600),
        cpu: "a CPU".into(),
        measurements: Measurements { results, limits, memcpy: Rate::default(), waiting },
        backends: vec![backend],
        ciphers: Cipher::all().collect(),
        defaults: [Cipher::Aegis256X2, Cipher::Aegis128L],
        sizes: vec![bytes],
        headline: bytes,
        threads: 2,
        argon2: Trial { cost: Argon2Cost::default(), time: Duration::from_secs(1) },
        kdf_target: None,
        disk: None,
    }
}

fn verdict(findings: &Findings) -> Value {
    let report = json(findings);
    json!([report["busy"], report["recommended"], report["recommended_by"]])
}

#[track_caller]
fn assert_says(findings: &Findings, parts: &[&str]) {
    let text = text(findings, false);
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert!(words.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn a_quiet_run_recommends_the_fastest() {
    let quiet = findings(RATES, 0.02, 0.01);
    assert_eq!(verdict(&quiet), json!([false, "--cipher 128x2", "measurement"]));
    assert_eq!(json(&quiet)["date"], "2026-01-31T02:30:00Z");
    assert_says(&quiet, &["Recommended: --cipher 128x2 With a 256-bit key: --cipher 256x4"]);
    assert!(!text(&quiet, false).contains("busy"));
}

#[test]
fn the_advice_and_the_disk_go_by_the_rate_in_files() {
    let disk = DiskRates { write: 13_000.0, read: 13_000.0, bytes: 1 << 30, is_direct: true };
    let mut quiet = Findings { disk: Some((".".into(), disk)), ..findings(RATES, 0.02, 0.0) };
    for Measured { case, batch, .. } in &mut quiet.measurements.results {
        if case.cipher == Cipher::Aegis256X2 {
            batch.encrypt.mib_per_s *= 2.0;
            batch.decrypt.mib_per_s *= 1.75;
        }
    }
    let report = json(&quiet);
    assert_eq!(report["recommended"], "--cipher 256x2");
    assert_eq!([&report["disk"]["write_limit"], &report["disk"]["read_limit"]], ["disk"; 2]);
    let rates =
        |index: usize| ["mib_per_s", "batch_mib_per_s"].map(|it| &report["results"][index][it]);
    assert_eq!([rates(8), rates(9)], [[5400.0, 10_800.0], [5400.0, 9450.0]]);
    assert_says(
        &quiet,
        &[
            "256x2 encrypt 5400 2.0%",
            "encrypt 8000 9000 7000 5000 10800 6000 of the AES limit 80% 90% 70% 67% 144% 80%",
            "on 2 threads 16000 18000 14000 10000 18900 12000",
        ],
    );
}

#[test]
fn a_tie_goes_to_the_default() {
    let tied = findings(RATES, 0.12, 0.0);
    assert_eq!(verdict(&tied), json!([false, "--cipher 128l", "measurement"]));
    assert_says(
        &tied,
        &["--cipher 128l (within noise of --cipher 128x2)", "key: --cipher 256x2 ("],
    );
    assert_eq!(tied.overtakes_at(Backend::Aesni, Cipher::Aegis256X2), None);
    assert_eq!(tied.overtakes_at(Backend::Aesni, Cipher::Aegis256X4), Some(64 << 10));
}

#[test]
fn a_busy_run_says_so_and_gives_no_advice() {
    let mut one_wild_rate = findings(RATES, 0.02, 0.0);
    one_wild_rate.measurements.results[4].decrypt.spread = 3.64;
    for busy in [findings(RATES, 0.02, 0.4), findings(RATES, 0.3, 0.0), one_wild_rate] {
        assert_eq!(verdict(&busy), json!([true, "--cipher 256x2", "default"]));
        assert_says(&busy, &["Warning the machine was busy", "No recommendation", "90% ? #"]);
        assert!(!text(&busy, false).contains("--cipher"));
    }
}

#[test]
fn the_default_is_one_of_the_ciphers_asked_for() {
    let mut busy = findings(RATES, 0.3, 0.0);
    busy.ciphers.truncate(3);
    assert_eq!(json(&busy)["recommended"], "--cipher 128l");
    busy.ciphers = vec![Cipher::Aegis128X4, Cipher::Aegis256X4];
    assert_eq!(json(&busy)["recommended"], "--cipher 256x4");
}

#[test]
fn a_share_is_of_the_limit_for_its_family_and_threads() {
    let mut quiet = findings(RATES, 0.02, 0.0);
    let shares = |findings: &Findings| -> Vec<_> {
        let results = json(findings)["results"].as_array().unwrap().clone();
        results.iter().step_by(2).map(|result| result["share_of_aes_limit"].as_f64()).collect()
    };
    assert_eq!(shares(&quiet), [0.8, 0.9, 0.7, 0.6667, 0.72, 0.8].map(Some).repeat(2));
    assert_says(
        &quiet,
        &["256x4 encrypt 6000 2.0% 80% 1.20x", "2 threads 80% 90% 70% 67% 72% 80%"],
    );

    quiet.measurements.limits.clear();
    assert_eq!(shares(&quiet), [None; 12]);
    assert!(!text(&quiet, false).contains("AES limit"));
}

#[test]
fn the_disk_is_held_against_the_default_cipher_on_all_threads() {
    for (waiting, write, read, limits, words) in [
        (0.0, 9000.0, 13_000.0, json!(["disk", "cipher"]), "13000 10800 the cipher is the limit"),
        (0.0, 10_000.0, 11_000.0, json!([null, null]), "11000 10800 too close to call"),
        (0.5, 9000.0, 13_000.0, json!([null, null]), "9000 10800 too busy to tell"),
        (0.5, 500.0, 30_000.0, json!(["disk", null]), "500 10800 the disk is the limit"),
    ] {
        let rates = DiskRates { write, read, bytes: 1 << 30, is_direct: true };
        let findings =
            Findings { disk: Some(("a\nb".into(), rates)), ..findings(RATES, 0.0, waiting) };
        let disk = &json(&findings)["disk"];
        assert_eq!(json!([disk["write_limit"], disk["read_limit"]]), limits);
        assert_says(&findings, &[words, r"1 GiB in a\nb, with direct I/O"]);
    }
}

#[test]
fn a_cost_that_was_found_is_given_as_flags_with_its_caveat() {
    for (memory_kib, passes, words) in [
        (16 << 10, 3, "16M --kdf-passes 3 --kdf-lanes 4 That is weaker than the default."),
        (1 << 20, 16, "1024M --kdf-passes 16 --kdf-lanes 4 That is the most that opens"),
    ] {
        let time = Duration::from_secs(1);
        let trial = Trial { cost: Argon2Cost { memory_kib, passes, lanes: 4 }, time };
        let findings = Findings { kdf_target: Some((time, trial)), ..findings(RATES, 0.0, 0.0) };
        assert_says(&findings, &[&format!("--kdf-memory {words}")]);
    }
}
