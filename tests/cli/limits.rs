//! What must fit in little memory and time.

use crate::sandbox::*;

fn corpus(name: &str) -> String {
    format!("{ROOT}/tests/corpus/format-v1/{name}.aegisx")
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let sandbox = Sandbox::with_file(10);
    // An emulator needs the address space for itself.
    let limited = "[[ -v TEST_RUNNER ]] || ulimit -v 100000; ulimit -t 10; aegisx";
    // With no terminal, a prompt would have failed with exit 1.
    for name in ["limit-kdf-memory", "limit-kdf-passes"] {
        sandbox.refuses(&format!("{limited} verify '{}'", corpus(name)), 5, "--kdf-limit");
    }
    sandbox.refuses(
        &format!("{limited} verify -k key '{}'", corpus("damaged-header-length")),
        4,
        "length",
    );
    sandbox.refuses(&format!("{limited} verify -k /dev/zero f.aegisx"), 5, "1 MiB");
    sandbox.refuses(&format!("{limited} verify -k key /dev/zero"), 4, "not an aegisx file");
    sandbox.refuses(&format!("{limited} encrypt --passphrase-file /dev/zero f -o out"), 1, "4,096");
    sandbox.refuses(
        &format!("{limited} encrypt --passphrase-command 'yes 2>&-' f -o out"),
        1,
        "4,096",
    );
    sandbox.refuses(&format!("{limited} encrypt --kdf-memory 3G f -o out"), 5, "--kdf-limit");
    sandbox.ok("printf '%064d\n' {1..257} >many; head -256 many >most; aegisx encrypt -k most <f | aegisx verify -k most");
    sandbox.refuses(&format!("{limited} encrypt -k many f -o out"), 5, "256 slots");
    if std::env::var_os("TEST_RUNNER").is_none() {
        sandbox.refuses(
            &format!("{limited} encrypt --passphrase-file pass f -o out"),
            1,
            "out of memory",
        );
    }
}

#[test]
fn padding_keeps_far_more_zeros_than_there_is_memory_to_hold_back() {
    let sandbox = Sandbox::new();
    sandbox.ok("size=20M; [[ -v TEST_RUNNER ]] || { size=500M; ulimit -d 100000; }
        head -c $size /dev/zero | aegisx encrypt -k key --pad -j2 | aegisx decrypt -k key -j2 | cmp - <(head -c $size /dev/zero)");
}

/// A tree `d` with large and small files, its compressed archive, and a copy of that with damage.
fn with_archives() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir d; head -c 30M /dev/urandom | base64 >d/large; head -c 6M d/large | split -b 40K - d/
        aegisx pack -k key -z --parity 5 d -o z; cp z hurt; cp z.parity hurt.parity
        echo damage | dd of=hurt bs=1M seek=3 conv=notrunc status=none");
    sandbox
}

/// Each writes only under `out`, and comes with a check of what it has written.
const HUNGRY_COMMANDS: [(&str, &str); 8] = [
    ("pack -k key -z d -o out/a", "aegisx unpack -k key out/a -C out; diff -r d out/d"),
    ("pack -k key --parity 5 d -o out/a", "aegisx verify -k key out/a"),
    ("unpack -k key z -C out", "diff -r d out/d"),
    ("unpack -k key hurt -C out", "diff -r d out/d"),
    ("encrypt -k key -z d/large -o out/a", "aegisx decrypt -k key -z <out/a | cmp - d/large"),
    ("encrypt -k key -z --recursive d --output-dir out", "aegisx verify -k key --recursive out"),
    ("decrypt -k key -z z -o out/a", "tar df out/a"),
    ("protect z --parity-file out/p", "aegisx verify -k key z --parity-file out/p"),
];

#[test]
fn many_threads_fit_in_a_gigabyte_of_address_space() {
    let sandbox = with_archives();
    for (command, check) in HUNGRY_COMMANDS {
        sandbox
            .run(&format!(
                "rm -rf out; mkdir out
                ([[ -v TEST_RUNNER ]] || ulimit -v 1000000; aegisx {command} -j16); {check}"
            ))
            .exits(0);
    }
}

#[test]
fn a_run_that_is_short_of_memory_succeeds_or_says_so() {
    // An emulator needs the address space for itself.
    if std::env::var_os("TEST_RUNNER").is_some() {
        return;
    }
    let sandbox = with_archives();
    let mut has_run_short = false;
    for limit in ["-d 6000", "-d 20000", "-v 150000"] {
        for (command, check) in HUNGRY_COMMANDS {
            let ran = sandbox
                .run(&format!("rm -rf out; mkdir out; ulimit {limit}; aegisx {command} -j64"));
            if ran.code() == 0 {
                sandbox.run(check).exits(0);
            } else {
                ran.exits(1).says("out of memory");
                has_run_short = true;
            }
        }
    }
    assert!(has_run_short);
}
