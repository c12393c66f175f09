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
