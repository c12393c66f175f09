//! Producers that die, tar, and mail.

use crate::sandbox::*;

#[test]
fn a_file_is_finished_only_if_the_producer_succeeds() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.ok(
        "aegisx encrypt -k key -o x --from-command -- cat -- f; aegisx decrypt -k key <x | cmp - f",
    );
    for ending in ["exit 3", "kill -9 $$"] {
        for output in ["cat f", "cat pass", ":"] {
            let producer = format!("--from-command -- sh -c '{output}; {ending}'");
            sandbox.refuses(
                &format!("aegisx encrypt -k key -fo x {producer}"),
                1,
                "sh: the command failed",
            );
            let partial = sandbox.run(&format!("aegisx encrypt -k key {producer}")).exits(1).stdout;
            sandbox.write("partial", partial).run("aegisx verify -k key partial").exits(4);
        }
    }
    sandbox.refuses(
        "aegisx encrypt -k key -o y --from-command -- ./no-such-program",
        1,
        "no-such-program",
    );
    sandbox.refuses("aegisx encrypt -k key -o x --from-command -- touch ran", 1, "already exists");
}

#[test]
fn the_producer_does_not_see_the_passphrase() {
    let environment = Sandbox::new().ok("export AEGISX_PASSPHRASE=hunter2; aegisx encrypt $CHEAP --from-command -- env | aegisx decrypt");
    assert!(
        environment.text().contains("CHEAP=")
            && !environment.text().contains("AEGISX_PASSPHRASE=hunter2\n")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn gnu_tar_creates_lists_and_extracts_with_one_string() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir dir out piped; echo 1 >dir/a; aegisx keygen -o id");
    let listing = sandbox.write("dir/b", data(PARALLEL)).ok("filter='aegisx filter -k id -c 128x --pad'
        tar -I \"$filter\" -cf x dir; aegisx verify -k id x
        tar -I \"$filter\" -xf x -C out; diff -r dir out/dir
        tar c dir | aegisx encrypt -k key | aegisx decrypt -k key | tar x -C piped; diff -r dir piped/dir
        tar -I \"$filter\" -tf x | sort");
    assert_eq!(listing.text(), "dir/\ndir/a\ndir/b\n");
    sandbox
        .run("tar -I 'aegisx filter -k key' -tf x")
        .exits(2)
        .says("needs a post-quantum secret key");
}

#[test]
fn armor_is_detected_in_a_quoted_reply() {
    let sandbox = Sandbox::with_file(PARALLEL);
    sandbox.ok(r"aegisx encrypt -k key --armor f -o x; (echo 'You wrote:'; sed $'s/^/> /; s/$/\r/' x; echo Thanks) >mail
        aegisx decrypt -k key <mail | cmp - f; cat mail | aegisx verify -k key
        sed '1d; $d' x | base64 -d | aegisx decrypt -k key | cmp - f");
    sandbox.refuses(
        "aegisx verify -k key < <(for i in 1 2; do aegisx encrypt -k key -a <pass; done)",
        4,
        "second armored file",
    );
}
