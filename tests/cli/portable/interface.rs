//! Flags, help, completions and `bench`.

use super::run::*;

const COMMANDS: &[&str] = &[
    "edit",
    "backup",
    "encrypt",
    "decrypt",
    "pack",
    "unpack",
    "list",
    "diff",
    "verify",
    "inspect",
    "rekey",
    "protect",
    "repair",
    "sign",
    "keygen",
    "filter",
    "bench",
    "completions",
];

#[test]
fn the_cipher_comes_from_flags_and_then_the_environment() {
    let sandbox = Sandbox::new();
    let cases = [
        ("", "", "aegis-256"),
        ("", "-c AEGIS-128X4", "aegis-128x4"),
        ("", "-c 128x --nu 1", "aegis-128l"),
        ("", "--nu 2", "aegis-256x2"),
        ("128x2", "", "aegis-128x2"),
        ("128x2", "--nu 4", "aegis-128x4"),
        ("128x2", "-c 256x4", "aegis-256x4"),
    ];
    for (variable, flags, cipher) in cases {
        let file = sandbox
            .aegisx(format!("encrypt -k key {flags}"))
            .env("AEGISX_CIPHER", variable)
            .ok()
            .stdout;
        let report = sandbox.aegisx("inspect --json").pipe(file).ok().json();
        assert!(report["cipher"].as_str().unwrap().starts_with(cipher), "{report}");
    }
}

#[test]
fn bad_values_are_usage_errors() {
    let sandbox = Sandbox::new();
    let foreign = if cfg!(target_arch = "aarch64") { "--backend aesni" } else { "--backend neon" };
    let flags = [
        "-c aes",
        "-c 128x2 --nu 4",
        "--nu 3",
        "--segment-size 5000",
        "--segment-size 2K",
        "--segment-size 32M",
        "--kdf-limit 99999999T",
        "--kdf-limit 1.5G",
        "-j 0",
        "--backend all",
        foreign,
        "-p --passphrase-file pass",
        "-q -v",
    ];
    for flags in flags {
        sandbox.aegisx(format!("encrypt -k key {flags} pass")).refuses(2, "");
    }
    sandbox
        .aegisx("encrypt -k key pass")
        .env("AEGISX_BACKEND", "fast")
        .refuses(2, "AEGISX_BACKEND");
    sandbox.aegisx("encrpyt").refuses(2, "encrypt");
}

#[test]
fn what_one_backend_writes_another_reads_at_any_segment_size() {
    let (sandbox, data) = (Sandbox::new(), data(200_000));
    sandbox.write("f", &data);
    for cipher in ["128l", "128x2", "128x4", "256", "256x2", "256x4"] {
        for (flags, reader) in
            [("--segment-size 4k", "soft"), ("--segment-size 16MiB --backend soft", "")]
        {
            let file =
                sandbox.aegisx(format!("encrypt -k key -c {cipher} {flags} f -o -")).ok().stdout;
            let decrypt = sandbox.aegisx("decrypt -k key").env("AEGISX_BACKEND", reader);
            assert!(decrypt.pipe(file).ok().stdout == data);
        }
    }
    sandbox.aegisx("encrypt -v -k key --backend soft f").run().exits(0).says("on soft");
}

#[test]
fn short_help_fits_a_screen_and_long_help_ends_with_examples() {
    let sandbox = Sandbox::new();
    for command in COMMANDS.iter().chain(&[""]) {
        let short = sandbox.aegisx(format!("{command} -h")).env("COLUMNS", "80").ok();
        assert!(
            short.text().lines().count() <= 24
                && short.text().lines().all(|line| line.chars().count() <= 80),
            "{}",
            short.text()
        );
        let long = sandbox.aegisx(format!("{command} --help")).ok();
        assert!(
            long.text()
                .rsplit_once("\nExamples:\n")
                .unwrap()
                .1
                .lines()
                .all(|line| line.trim().is_empty() || line.starts_with("  "))
        );
    }
}

#[test]
fn short_help_names_every_command_and_describes_the_everyday_ones() {
    let sandbox = Sandbox::new();
    let short = sandbox.aegisx("-h").ok().text().to_owned();
    let (everyday, others) = short.split_once("More commands:").unwrap();
    assert!(everyday.contains("  encrypt ") && others.contains("bench"), "{short}");
    assert!(COMMANDS.iter().all(|command| short.contains(command)), "{short}");
    assert_eq!(sandbox.aegisx("").run().exits(2).stderr, short);
}

#[test]
fn long_help_ends_with_the_tuning_flags_and_hides_those_that_do_nothing() {
    let sandbox = Sandbox::new();
    for command in COMMANDS {
        let long = sandbox.aegisx(format!("{command} --help")).ok();
        let (flags, _) = long.text().split_once("\nExamples:").unwrap();
        let headings = flags.lines().filter(|line| !line.starts_with(' ') && line.ends_with(':'));
        let is_tuning = |heading: &str| ["Cipher and speed:", "Key derivation:"].contains(&heading);
        assert!(headings.map(is_tuning).is_sorted() && !flags.contains("no effect,"), "{flags}");
    }
}

#[test]
fn completions_cover_four_shells() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            sandbox
                .aegisx(format!("completions {shell}"))
                .ok()
                .text()
                .contains("passphrase-command")
        );
    }
}

#[test]
fn bench_measures_what_it_is_asked_to() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .aegisx("bench --json --time 50ms --sizes 64,4K -c 128x --backend all -j2")
        .ok()
        .json();
    let results = report["results"].as_array().unwrap();
    let soft: Vec<_> = results.iter().filter(|result| result["backend"] == "soft").collect();
    // Three ciphers, both ways, at two sizes on one core and one on both.
    assert_eq!(soft.len(), 3 * 2 * 3);
    let has_aes = results.len() > soft.len();
    for result in results {
        assert!(
            result["cipher"].as_str().unwrap().starts_with("aegis-128")
                && [1, 2, 4].contains(&result["nu"].as_u64().unwrap())
        );
        assert!(
            [64, 4096].contains(&result["bytes"].as_u64().unwrap())
                && ["encrypt", "decrypt"].contains(&result["operation"].as_str().unwrap())
        );
        assert!(
            result["mib_per_s"].as_f64().unwrap() > 0.0
                && result["spread"].as_f64().unwrap() >= 0.0
        );
        assert_eq!(result["share_of_aes_limit"].is_f64(), has_aes);
    }
    assert_eq!(report["aes_limits"].as_array().unwrap().len(), if has_aes { 2 * 2 } else { 0 });
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert!(humantime::parse_rfc3339(report["date"].as_str().unwrap()).is_ok());
    assert_eq!(report["busy"].as_bool().unwrap(), report["recommended_by"] == "default");
    assert!(report["disk"].is_null() && report["kdf"].is_null());
    assert!(report["cpu"].is_string() && report["features"].is_array());
    sandbox.aegisx(format!("encrypt -k key {} pass", report["recommended"].as_str().unwrap())).ok();

    let ran = sandbox.aegisx("bench --time 0.05 -j2 --dir . --kdf-target 1ms").ok();
    for part in [
        "Backend",
        "aegis-256x4",
        "decrypt",
        "memcpy",
        "###",
        "1 MiB",
        "overtakes",
        "2 threads",
        "Argon2id",
        "write, synced",
        "--kdf-memory 16M",
        "weaker than the default",
    ] {
        assert!(ran.text().contains(part) && ran.text().is_ascii(), "{}", ran.text());
    }
    assert_ne!(ran.text().contains("Recommended: --cipher"), ran.text().contains("was busy"));
}
