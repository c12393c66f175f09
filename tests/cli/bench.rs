//! `bench` with `--dir`, `--kdf-target` and `--compare`. No test here depends on how fast anything was.

use serde_json::{Value, json};

use crate::sandbox::*;

/// What the release printed on a busy machine, for `--sizes 4K,64K -c 256x2 -j2`.
const RELEASED: &str = include_str!("bench-0.1.0.json");
const BRIEF: &str = "aegisx bench --time 20ms --sizes 64 -c 256x2 -j1";

#[test]
fn its_findings_can_be_pasted_and_compared_and_the_folder_is_left_alone() {
    let sandbox = Sandbox::new();
    let before = sandbox.snapshot();
    let ran = sandbox.ok(&format!("{BRIEF} --json --dir . --kdf-target 1ms"));
    assert!(sandbox.snapshot() == before);

    let report = ran.json();
    let (disk, kdf) = (&report["disk"], &report["kdf"]);
    assert!(disk["dir"] == "." && disk["cipher"] == "aegis-256x2" && disk["direct"].is_boolean());
    assert!((8 << 20..=1 << 30).contains(&disk["bytes"].as_u64().unwrap()));
    assert!(
        disk["write_mib_per_s"].as_f64() > Some(0.0) && disk["read_mib_per_s"].as_f64() > Some(0.0)
    );
    for result in report["results"].as_array().unwrap() {
        assert!(result["batch_mib_per_s"].as_f64() > Some(0.0), "{result}");
    }
    let flags = kdf["flags"].as_str().unwrap();
    let file = sandbox
        .ok(&format!("aegisx encrypt --passphrase-file pass {flags} <key | aegisx inspect --json"))
        .json();
    for (field, value) in [("memory_kib", 16 << 10), ("passes", 3), ("lanes", 4)] {
        assert!(kdf[field] == value && file["slots"][0][field] == value, "{field}");
    }

    // Both have 64 KiB, because `--dir` adds it.
    sandbox.write("old", RELEASED).write("new", &ran.stdout);
    let table = words(&sandbox.ok("aegisx bench --compare old new"));
    for part in [
        &format!(
            "B new: aegisx {}, {}",
            env!("CARGO_PKG_VERSION"),
            report["date"].as_str().unwrap()
        ),
        "64 KiB, one core, MiB/s A B aegis-256x2 encrypt 3943 ",
        "in files, one core, MiB/s A B aegis-256x2 encrypt - ",
        "disk read, MiB/s - ",
    ] {
        assert!(table.contains(part), "no {part:?} in {table}");
    }
}

#[test]
fn a_folder_that_cannot_be_timed_is_refused_first() {
    let sandbox = Sandbox::new();
    sandbox.refuses("aegisx bench --time 3600 --dir nowhere", 1, "nowhere: No such file");
    sandbox.refuses("aegisx bench --time 3600 --dir key", 1, "key: not a folder");
    if cfg!(target_os = "linux") {
        sandbox.refuses("aegisx bench --time 3600 --dir /proc", 1, "/proc: cannot write and read");
    }
    sandbox.refuses(
        &format!("ulimit -f 4096; {BRIEF} --dir ."),
        1,
        ".: cannot write: File too large",
    );
    sandbox.refuses("aegisx bench --kdf-target soon", 2, "expected seconds");
}

#[test]
#[cfg(target_os = "linux")]
fn no_fault_or_signal_leaves_a_file_in_the_folder() {
    let sandbox = Sandbox::new();
    for setup in ["", "export FAULT_NAMED=1;"] {
        for (fault, code, message) in [
            ("write 3 fail", 1, ".: cannot write: No space left"),
            ("sync 1 fail", 1, ".: cannot write: Input/output error"),
            ("read 3 fail", 1, ".: cannot read: Input/output error"),
            ("write 3 kill", 137, ""),
            ("sync 1 run", 143, ""),
        ] {
            let fault = sandbox.faulty(fault) + "export FAULT_COMMAND='kill -TERM $PPID';";
            sandbox.refuses(&format!("{setup} {fault} {BRIEF} --dir ."), code, message);
        }
    }
    let unreadable = sandbox.faulty("read 1 fail") + "export FAULT_NAMED=1;";
    sandbox.refuses(&format!("{unreadable} {BRIEF} --dir ."), 1, "cannot write and read");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to mount file systems"]
fn a_disk_with_little_room_or_no_direct_io() {
    let sandbox = Sandbox::new();
    let on = |mount: &str| {
        format!(
            "mkdir -p ../disk; unshare -m sh -ec 'mount {mount} none ../disk; {BRIEF} --json --dir ../disk'"
        )
    };
    sandbox.refuses(&on("-t tmpfs -o size=31m"), 1, "takes 32 MiB free");
    assert_eq!(sandbox.ok(&on("-t tmpfs -o size=63m")).json()["disk"]["bytes"], 8 << 20);
    assert_eq!(sandbox.ok(&on("-t ramfs")).json()["disk"]["direct"], false);
}

fn words(ran: &Ran) -> String {
    ran.text().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The released run, as if the machine had been quiet and `factor` times as fast.
fn steady(factor: f64) -> Value {
    let mut run: Value = serde_json::from_str(RELEASED).unwrap();
    for result in run["results"].as_array_mut().unwrap() {
        result["mib_per_s"] = json!(result["mib_per_s"].as_f64().unwrap() * factor);
        result["spread"] = json!(0.01);
    }
    run
}

#[test]
fn a_comparison_gives_ratios_unless_they_are_noise() {
    let sandbox = Sandbox::new();
    let mut other = steady(1.0);
    other["results"][3]["backend"] = json!("soft");
    sandbox.write("a", steady(1.0).to_string()).write("busy", RELEASED);
    sandbox.write("log", format!("{}\n{other}\n", steady(2.0)));
    let table = words(&sandbox.ok("aegisx bench --compare a - busy <log"));
    for part in [
        "A a: aegisx 0.1.0 Intel(R) Xeon(R) Processor @ 2.00GHz, aesni, 2 threads B stdin:",
        "soft, 2 threads E busy:",
        "2 threads The machine was busy",
        "aegis-256x2 encrypt 3943 7885 2.00x 3943 1.00x - 3943 ?",
        "aegis-256x2 decrypt 1505 3010 2.00x - 1505 1.00x 1505 ?",
        "64 KiB, all cores, MiB/s A B C D E aegis-256x2 encrypt 5676 11351 2.00x",
    ] {
        assert!(table.contains(part), "no {part:?} in {table}");
    }
    assert_eq!(table.matches("was busy").count(), 1);
}

#[test]
fn runs_are_compared_at_a_size_that_they_share_if_there_is_one() {
    let sandbox = Sandbox::new();
    let only = |bytes: u64| {
        let mut run = steady(1.0);
        run["results"].as_array_mut().unwrap().retain(|result| result["bytes"] == bytes);
        run.to_string()
    };
    sandbox
        .write("both", steady(2.0).to_string())
        .write("4k", only(4096))
        .write("64k", only(65536));
    let table = words(&sandbox.ok("aegisx bench --compare both 4k"));
    assert!(table.contains("encrypt 5324 2662 0.50x") && !table.contains("64 KiB"), "{table}");
    let table = words(&sandbox.ok("aegisx bench --compare 64k 4k"));
    assert!(table.contains("encrypt - 2662") && table.contains("encrypt 3943 -"), "{table}");
}

#[test]
fn results_are_read_as_people_save_them() {
    let sandbox = Sandbox::new();
    let compare = |bytes: &[u8]| sandbox.write("a", bytes).ok("aegisx bench --compare a").stdout;
    let mut run: Value = serde_json::from_str(RELEASED).unwrap();
    run["from_a_later_release"] = json!([1]);
    let edited = format!("\u{feff}\n{run:#}\n\n").replace('\n', "\r\n");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| edited.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let expected = compare(RELEASED.as_bytes());
    for saved in [edited.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)] {
        assert_eq!(compare(saved), expected);
    }
}

#[test]
fn saved_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let (mut run, text) = (steady(1.0), json!("\x1b[2J\u{202e}\n".repeat(1000)));
    for field in ["cpu", "version", "date"] {
        run[field] = text.clone();
    }
    for field in ["cipher", "backend", "operation"] {
        run["results"][2][field] = text.clone();
    }
    let ran = sandbox.write("a\x1b", run.to_string()).ok("aegisx bench --compare a?");
    assert!(ran.text().contains(r"\u{1b}[2J") && !ran.text().contains(['\x1b', '\u{202e}']));
    assert!(ran.stdout.len() < 4000);
    run["argon2_seconds"] = text;
    sandbox.write("b", run.to_string());
    let ran = sandbox.refuses("aegisx bench --compare b", 1, "invalid type").never_says("\x1b");
    assert!(ran.stderr.len() < 300);
}

#[test]
fn what_cannot_be_compared_is_refused_by_name() {
    let sandbox = Sandbox::with_file(10);
    let mut hollow = steady(1.0);
    hollow["results"] = json!([]);
    sandbox.write("a", RELEASED).write("cut", &RELEASED[..300]).write("many", RELEASED.repeat(26));
    sandbox.write("empty", "").write("hollow", hollow.to_string());
    for (arguments, code, message) in [
        ("nowhere", 1, "nowhere: No such file"),
        (".", 1, ".: Is a directory"),
        ("empty", 1, "empty: it has no results"),
        ("hollow", 1, "hollow: it has no results"),
        ("cut", 1, "cut: not the output of `aegisx bench --json`: EOF"),
        ("f.aegisx", 1, "f.aegisx: not the output of"),
        ("<(aegisx inspect --json f.aegisx)", 1, "not the output of"),
        ("/dev/zero", 5, "/dev/zero: over 4 MiB"),
        ("many", 5, "over 26 results"),
        ("--dir .", 2, "cannot be used with"),
    ] {
        let ran = sandbox.refuses(&format!("aegisx bench --compare a {arguments}"), code, message);
        assert!(ran.stdout.is_empty());
    }
}
