//! Two runs at once never leave the file of one with the companion of the other.

use crate::sandbox::*;

const PACK: &str = "aegisx pack -k key -f --parity 5 --signing-key web1 d -o out";
/// It makes no companions, and so must remove the other run's.
const PACK_BARE: &str = "aegisx encrypt -k key -f --armor f -o out";
const SIGN: &str = "aegisx sign -f --signing-key web1 out";
const PROTECT: &str = "aegisx protect -f out";
const REKEY: &str =
    "aegisx rekey -k key --new-key other --reencrypt --signer web1.pub --signing-key web1 out";
const REPAIR: &str = "aegisx repair -k key out";

const RESET: &str = "for end in '' .parity .sig; do cp old$end out$end; done";
const COMPANIONS_FIT: &str = "
    if [ -e out.sig ]; then aegisx verify -q --no-key --signer web1.pub out; fi
    if [ -e out.parity ]; then aegisx verify -q --no-key out; fi";

fn with_old_backup() -> Sandbox {
    let sandbox = Sandbox::with_signed_file(20_000);
    sandbox.ok(&format!("mkdir d; cp f d; {}", PACK.replace("-o out", "-o old")));
    sandbox
}

/// Stops `first` before each of its `calls` in turn, and runs `second` there. `second` may have to
/// wait for a lock, so `first` goes on after a second at the latest. `check` gets both exit codes.
fn interleave(setup: &str, [first, second]: [&str; 2], calls: &[&str], check: impl Fn(i32, i32)) {
    let sandbox = with_old_backup();
    sandbox.write(
        "../second",
        format!(
            "(FAULT=none {second}; echo $? >../code.new; mv ../code.new ../code) >../log 2>&1 &
            for i in $(seq 50); do [ -e ../code ] || sleep 0.02; done"
        ),
    );
    let script = format!(
        "rm -f out* ../code; {setup}; code=0; FAULT_COMMAND='sh ../second' {first} || code=$?
        while [ -e ../struck -a ! -e ../code ]; do sleep 0.02; done; exit $code"
    );
    for call in calls {
        sandbox.at_every(call, "run", &script, |ran| {
            let second_code = String::from_utf8(sandbox.read("../code")).unwrap();
            let log = String::from_utf8(sandbox.read("../log")).unwrap();
            println!("{first}: {}\n{second}: {log}", ran.stderr);
            check(ran.code(), second_code.trim().parse().unwrap());
            sandbox.ok(COMPANIONS_FIT);
            assert_eq!(sandbox.names("."), [""; 0]);
        });
    }
}

fn both_succeed(first: i32, second: i32) {
    assert_eq!((first, second), (0, 0));
}

#[test]
fn of_two_backups_at_once_one_is_left_whole() {
    interleave(RESET, [PACK, PACK], &["sync", "rename"], both_succeed);
    interleave(":", [PACK, PACK], &["sync"], both_succeed);
}

#[test]
fn stale_companions_are_removed_as_part_of_the_set() {
    interleave(RESET, [PACK, PACK_BARE], &["rename"], both_succeed);
    interleave(RESET, [PACK_BARE, PACK], &["sync", "unlink"], both_succeed);
    interleave("cp old out", [PACK_BARE, PACK], &["sync"], both_succeed);
}

#[test]
fn sign_and_protect_never_put_their_companion_beside_a_newer_backup() {
    for command in [SIGN, PROTECT] {
        interleave(RESET, [command, PACK], &["sync", "rename"], |_, pack| assert_eq!(pack, 0));
        interleave(RESET, [PACK, command], &["rename"], |pack, _| assert_eq!(pack, 0));
    }
}

#[test]
fn rekey_never_puts_its_companions_beside_a_newer_backup() {
    interleave(RESET, [REKEY, PACK], &["sync", "rename"], |_, pack| assert_eq!(pack, 0));
    interleave(RESET, [PACK, REKEY], &["rename"], |pack, _| assert_eq!(pack, 0));
}

#[test]
fn a_signature_that_is_made_during_a_rekey_does_not_outlive_its_file() {
    let rekey = "aegisx rekey -k key --new-key other --reencrypt -f out";
    let unsigned = "cp old out; cp old.parity out.parity";
    interleave(unsigned, [rekey, SIGN], &["sync", "rename"], |rekey, _| assert_eq!(rekey, 0));
}

#[test]
fn repair_never_puts_its_parity_beside_a_newer_backup() {
    // The end of the parity file is damaged, so that repair makes that file anew.
    let damaged = format!("{RESET}; truncate -s -100 out.parity");
    interleave(&damaged, [REPAIR, PACK], &["sync", "rename"], |_, pack| assert_eq!(pack, 0));
}

#[test]
fn a_run_that_is_killed_within_a_set_does_not_block_the_next() {
    let sandbox = with_old_backup();
    sandbox.at_every("rename", "kill", &format!("{RESET}; exec {PACK}"), |ran| {
        ran.exits(137);
        sandbox.run(PACK).exits(0);
        sandbox.ok(COMPANIONS_FIT);
        // A whole encrypted file under a temporary name is kept on purpose.
        assert!(sandbox.names(".").iter().all(|name| !name.ends_with(".lock")));
    });
}

#[test]
fn an_interrupt_waits_until_the_whole_set_is_in_place() {
    let sandbox = with_old_backup();
    let script = format!("{RESET}; FAULT_COMMAND='kill -TERM $PPID' exec {PACK}");
    sandbox.at_every("rename", "run", &script, |ran| {
        // The run may finish before its signal thread gets a turn.
        assert!([0, 143].contains(&ran.code()), "{}", ran.stderr);
        assert!(sandbox.read("out") != sandbox.read("old"));
        sandbox.ok(COMPANIONS_FIT);
        assert_eq!(sandbox.names("."), [""; 0]);
    });
}
