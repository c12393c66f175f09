//! Full disks, bad sectors, signals and kills, placed exactly by `faults.c`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::json;

use crate::portable::slot_types;
use crate::sandbox::*;

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let cross =
        format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", std::env::consts::ARCH.to_uppercase());
    let mut cc = Command::new(std::env::var(cross).unwrap_or("cc".into()));
    cc.args(["-shared", "-fPIC", "-w", "-o"]).arg(&library);
    assert!(
        cc.arg(Path::new(ROOT).join("tests/cli/faults.c")).arg("-ldl").status().unwrap().success()
    );
    library
});

impl Sandbox {
    /// The start of a script in which every `aegisx` meets `fault`.
    pub fn faulty(&self, fault: &str) -> String {
        let _ = std::fs::remove_file(self.path("../struck"));
        format!(
            "export FAULT='{fault}' FAULT_LIBRARY='{}' FAULT_STRUCK=../struck;",
            LIBRARY.display()
        )
    }

    pub fn struck(&self) -> bool {
        self.path("../struck").exists()
    }

    /// Runs `script` with the fault at call 1, 2, 3… until it is past the last call.
    pub fn at_every(&self, call: &str, action: &str, script: &str, mut check: impl FnMut(Ran)) {
        for n in 1.. {
            let ran =
                self.run(&format!("{} {script}", self.faulty(&format!("{call} {n} {action}"))));
            if !self.struck() {
                assert!(n > 1, "no {call} in {script}");
                ran.exits(0);
                return;
            }
            check(ran);
        }
    }
}

const JOBS: [(&str, &str); 2] = [("encrypt", "f"), ("decrypt", "f.aegisx")];

fn assert_output_is_right(sandbox: &Sandbox, command: &str) {
    sandbox.ok(if command == "encrypt" {
        "aegisx decrypt -k key <out | cmp - f"
    } else {
        "cmp out f"
    });
}

#[test]
fn a_failed_read_or_write_leaves_the_old_output() {
    // Large segments make for few calls, each of which takes a run.
    let encrypt = "encrypt --segment-size 1M";
    let sandbox = Sandbox::new();
    sandbox.write("f", data(PARALLEL)).ok(&format!("aegisx {encrypt} -k key f"));
    for (command, input) in [(encrypt, "f"), ("decrypt", "f.aegisx")] {
        let run = format!("aegisx {command} -k key -j2 -f -o out");
        for script in [format!("{run} {input}"), format!("{run} < <(cat {input})")] {
            for (call, message) in
                [("read", "Input/output error"), ("write", "out: write failed: No space left")]
            {
                let before = sandbox.write("out", "old").snapshot();
                sandbox.at_every(call, "fail", &script, |ran| {
                    ran.exits(1).says(message);
                    assert!(sandbox.snapshot() == before);
                });
            }
        }
    }
}

#[test]
fn short_reads_and_writes_change_nothing() {
    let sandbox = Sandbox::with_file(PARALLEL);
    for (command, input) in JOBS {
        for call in ["read", "write"] {
            for streams in [format!("{input} -fo out"), format!("< <(cat {input}) | cat >out")] {
                sandbox.ok(&format!(
                    "{} aegisx {command} -k key -j2 {streams}",
                    sandbox.faulty(&format!("{call} 0 short"))
                ));
                assert!(sandbox.struck());
                assert_output_is_right(&sandbox, command);
            }
        }
    }
}

#[test]
fn a_failed_sync_keeps_the_input_and_never_exits_0() {
    let sandbox = Sandbox::with_file(100);
    for (command, input) in JOBS {
        sandbox.at_every(
            "sync",
            "fail",
            &format!("rm -f out; cp {input} in; aegisx {command} -k key --rm in -o out"),
            |ran| {
                if sandbox.has("in") {
                    ran.exits(1);
                    assert!(sandbox.read("in") == sandbox.read(input));
                } else {
                    ran.exits(1).says("could bring back what was removed");
                    assert_output_is_right(&sandbox, command);
                }
            },
        );
        assert!(!sandbox.path("in").exists());
        assert_output_is_right(&sandbox, command);
        sandbox.at_every(
            "sync",
            "fail",
            &format!("aegisx {command} -k key --sync <{input} >out"),
            |ran| drop(ran.exits(1)),
        );
    }
}

#[test]
fn a_full_disk_or_a_closed_descriptor_is_noticed_even_for_one_byte() {
    let sandbox = Sandbox::with_file(1);
    sandbox.refuses(
        &format!("{} aegisx decrypt -k key f.aegisx -o out", sandbox.faulty("write 0 fail")),
        1,
        "No space left",
    );
    for command in [
        "decrypt -k key <f.aegisx",
        "encrypt -k key <f",
        "keygen",
        "inspect f.aegisx",
        "completions bash",
    ] {
        sandbox.refuses(&format!("aegisx {command} >/dev/full"), 1, "No space left");
        sandbox.refuses(&format!("aegisx {command} >&-"), 1, "stdout: Bad file descriptor");
    }
    sandbox.refuses("aegisx encrypt -k key -fo f.aegisx <&-", 1, "stdin: Bad file descriptor");
}

#[test]
fn a_signal_leaves_nothing_behind() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.write("out", "old");
    for (signal, number, named) in [
        ("INT", 2, ""),
        ("TERM", 15, ""),
        ("KILL", 9, ""),
        ("INT", 2, "FAULT_NAMED=1"),
        ("TERM", 15, "FAULT_NAMED=1"),
    ] {
        for (command, input) in JOBS {
            // Under a name, the partial output is there to be seen until the signal comes.
            let strike = format!(
                "exec 2>&- >&-; ls -A >../names; kill -{signal} $PPID
                while kill -0 $PPID; do sleep 0.02; done"
            );
            let script = format!(
                "{} {named} FAULT_COMMAND='{strike}' \
                exec aegisx {command} -k key -j2 -f -o out {input}",
                sandbox.faulty("write 2 run"),
            );
            assert!(sandbox.refuses(&script, 128 + number, "").stderr.is_empty());
            assert_eq!(
                String::from_utf8(sandbox.read("../names")).unwrap().contains(".aegisx-"),
                !named.is_empty()
            );
        }
    }
}

#[test]
fn a_temporary_name_serves_where_there_are_no_unnamed_files() {
    let sandbox = Sandbox::with_file(100);
    let named = format!("{} export FAULT_NAMED=1;", sandbox.faulty("none"));
    let longest = "n".repeat(255);
    sandbox.ok(&format!("{named} for f in '' -f; do aegisx decrypt -k key f.aegisx $f -o {longest}; done; cmp f {longest}"));
    assert_eq!(
        sandbox.ok(&format!("stat -c %a {longest}; ls -A | grep -c aegisx")).text(),
        "600\n1\n"
    );
    sandbox.refuses(&format!("{named} aegisx decrypt -k other f.aegisx -o out"), 3, "wrong key");
}

#[test]
fn an_output_that_appears_meanwhile_is_not_replaced() {
    let sandbox = Sandbox::with_file(100);
    for named in ["", "FAULT_NAMED=1"] {
        let fault = sandbox.faulty("write 1 run");
        sandbox.run(&format!("rm -f out; {fault} {named} FAULT_COMMAND='echo mine >out' aegisx encrypt -k key f -o out")).exits(1).says("already exists");
        assert_eq!(sandbox.read("out"), b"mine\n");
    }
}

#[test]
fn an_input_that_changes_is_read_again_and_never_removed() {
    let sandbox = Sandbox::new();
    let meanwhile = |len, change: &str, flags: &str| {
        sandbox.write("f", data(len)).ok("touch -d yesterday f; rm -f f.aegisx");
        sandbox.run(&format!(
            "{} FAULT_COMMAND='{change}' aegisx encrypt --passphrase-env PWD $CHEAP f {flags}",
            sandbox.faulty("read 1 run")
        ))
    };
    sandbox.write("f", data(PARALLEL));
    let fault = sandbox.faulty("read 3 run");
    sandbox
        .run(&format!(
            "{{ read -rn1; {fault} FAULT_COMMAND='truncate -s 1M f' aegisx encrypt -k key; }} <f"
        ))
        .exits(1)
        .says("shrank");
    for len in [1000, PARALLEL] {
        for change in ["truncate -s 10 f", "echo more >>f", "printf x 1<>f"] {
            sandbox.assert_silent_success(meanwhile(len, change, ""));
            sandbox.ok("aegisx decrypt --passphrase-env PWD <f.aegisx | cmp - f");
        }
        for change in ["echo more >>f", "cp f g; mv g f"] {
            meanwhile(len, change, "--rm").exits(1).says("not removed");
            assert!(sandbox.path("f").exists());
        }
    }
}

#[test]
fn small_inputs_start_no_threads_and_large_ones_do_without() {
    for len in [1, 1 << 20, PARALLEL] {
        let sandbox = Sandbox::with_file(len);
        for (command, input) in JOBS {
            sandbox.ok(&format!(
                "{} aegisx {command} -k key -j4 {input} -fo out",
                sandbox.faulty("thread 0 fail")
            ));
            assert_eq!(sandbox.struck(), len == PARALLEL);
            assert_output_is_right(&sandbox, command);
        }
    }
}

#[test]
fn any_thread_can_be_done_without() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let script = "aegisx encrypt --passphrase-file pass --kdf-memory 1M -j3 -f f key other";
    let verify = "aegisx verify --passphrase-file pass f.aegisx key.aegisx other.aegisx";
    sandbox.at_every("thread", "fail", script, |ran| {
        ran.exits(0);
        sandbox.ok(verify);
    });
    sandbox.ok(&format!("{} {script}; {verify}", sandbox.faulty("thread 0 fail")));
}

#[test]
fn a_failed_allocation_is_a_plain_error() {
    let sandbox = Sandbox::with_file(PARALLEL);
    for (command, input) in JOBS {
        for streams in [input.to_owned(), format!("< <(cat {input})")] {
            let before = sandbox.write("out", "old").snapshot();
            let script = format!("aegisx {command} -k key -j2 -f -o out {streams}");
            sandbox.at_every("alloc", "fail", &script, |ran| {
                // The trial before the threads start only makes them fewer.
                if ran.code() == 0 {
                    assert_output_is_right(&sandbox, command);
                    sandbox.write("out", "old");
                } else {
                    ran.exits(1).says("out of memory");
                }
                assert!(sandbox.snapshot() == before);
            });
        }
    }
}

#[test]
fn unreadable_sectors_are_listed_and_read_around() {
    let sandbox = Sandbox::with_file(10 * SEGMENT + 5000);
    let bad =
        |sector: usize| format!("{} FAULT_SECTOR={} aegisx", sandbox.faulty("none"), sector * 4096);
    sandbox.refuses(&format!("{} decrypt -k key f.aegisx -o out", bad(40)), 1, "--salvage");
    let report = sandbox.run(&format!("{} verify -k key --json f.aegisx", bad(40))).exits(1).json();
    assert_eq!(report["damaged"], json!([{ "offset": 2 * SEGMENT, "length": SEGMENT }]));
    for (sector, lost) in [(0, 0), (40, 2)] {
        sandbox
            .run(&format!("rm -f out; {} decrypt -k key --salvage f.aegisx -o out", bad(sector)))
            .exits(6)
            .says("could not be read");
        let mut expected = sandbox.read("f");
        expected[lost * SEGMENT..][..SEGMENT].fill(0);
        assert!(sandbox.read("out") == expected);
    }
}

#[test]
fn rekey_can_be_killed_before_every_write_and_sync() {
    interrupt_and_repeat_rekey("kill", 137);
}

#[test]
fn rekey_can_be_killed_after_every_write_and_sync() {
    interrupt_and_repeat_rekey("kill-after", 137);
}

#[test]
fn rekey_can_fail_at_every_write_and_sync() {
    interrupt_and_repeat_rekey("fail", 1);
}

fn interrupt_and_repeat_rekey(action: &str, code: i32) {
    // The last number is the exit code of a rerun that finds the file finished, where slots cannot prove that.
    let modes = [
        ("--new-key other", "symmetric pq symmetric", 3),
        ("-f --new-recipients-file public", "symmetric pq pq", 3),
        ("--add --new-key other", "symmetric symmetric pq symmetric", 0),
        ("--remove-slot ID", "symmetric pq", 1),
        ("-f --reencrypt --new-key other", "symmetric", 0),
    ];
    for len in [100, LARGE] {
        let sandbox = Sandbox::new();
        sandbox.write("f", data(len)).ok(
            "aegisx keygen -o id; aegisx keygen | aegisx keygen -y >public; printf %064d 3 >third
            aegisx encrypt -k key -k third -k id f",
        );
        let original = sandbox.read("f.aegisx");
        // Rewriting is the same at any size.
        let slots = sandbox.ok("aegisx inspect --json f.aegisx").json();
        let id = slots["slots"][1]["id"].as_str().unwrap();
        for (mode, types, finished) in &modes[..if len == LARGE { 4 } else { 5 }] {
            let rekey = format!("aegisx rekey -k key {} f.aegisx", mode.replace("ID", id));
            sandbox.write("f.aegisx", &original);
            sandbox.at_every("store", action, &format!("exec {rekey}"), |ran| {
                ran.exits(code);
                sandbox.run("aegisx decrypt -k key -k other -k id <f.aegisx | cmp - f").exits(0);
                assert!([0, *finished].contains(&sandbox.run(&rekey).code()), "{mode}");
                sandbox.ok("aegisx verify --quick -k other -k id f.aegisx");
                assert_eq!(slot_types(&sandbox), *types, "{mode}");
                sandbox.write("f.aegisx", &original);
            });
        }
    }
}

#[test]
fn an_unreadable_header_can_be_repaired() {
    let sandbox = Sandbox::with_file(LARGE);
    let bad = format!("{} FAULT_SECTOR=0 aegisx", sandbox.faulty("write 1 run"));
    sandbox.ok(&format!(
        "FAULT_COMMAND=:; export FAULT_COMMAND; {bad} rekey -k key --repair f.aegisx"
    ));
    assert!(sandbox.struck());
    sandbox.ok("aegisx verify -k key f.aegisx");
}

#[test]
fn large_files_are_rekeyed_and_sampled_in_a_few_calls() {
    let sandbox = Sandbox::with_file(2 * LARGE);
    for command in [
        "inspect",
        "verify --quick -k key",
        "decrypt -k key --offset 20M --length 1M -o out",
        "rekey -q -k key --new-key other",
    ] {
        sandbox.ok(&format!("{} aegisx {command} f.aegisx", sandbox.faulty("read 20 fail")));
        assert!(!sandbox.struck());
    }
}

#[test]
fn a_thousand_files_share_one_argon2_run() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir tree; cd tree; touch {1..1000}");
    // Each run starts one thread for its one lane, and with -j1 nothing else starts any.
    for command in ["encrypt $CHEAP", "verify", "decrypt -f"] {
        let fault = sandbox.faulty("thread 0 run");
        sandbox.ok(&format!("{fault} : >runs; FAULT_COMMAND='echo >>runs' aegisx {command} -qj1 --passphrase-file pass --recursive tree"));
        assert_eq!(sandbox.read("runs"), b"\n");
    }
}

#[test]
#[ignore = "needs root, to mount a small disk and to set up a loop device"]
fn real_disks() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.ok(r#"mkdir small; unshare -m bash -euc '
        mount -t tmpfs -o size=1m none small; echo old >small/out
        fails() { if "$@" 2>../err; then exit 1; fi; grep -q "No space left" ../err; }
        fails aegisx encrypt -k key f -fo small/out
        fails cp f small/filler
        printf x | aegisx encrypt -k key | fails aegisx decrypt -k key -fo small/out
        [[ $(ls -A small | xargs) == "filler out" && $(<small/out) == old ]]'"#);
    sandbox.ok(r#"cp f image; disk=$(losetup -f --show image); trap 'losetup -d $disk' EXIT
        aegisx encrypt -k key $disk -o disk.aegisx; aegisx decrypt -k key <disk.aegisx | cmp - f
        if aegisx encrypt -k key $disk -fo $disk 2>err; then exit 1; fi; grep -q 'same file' err
        dd if=/dev/zero of=$disk bs=1M count=1 status=none
        aegisx decrypt -k key disk.aegisx -fo $disk; cmp $disk f"#);
}
