//! Producers, and tar.

use crate::sandbox::*;

#[test]
fn a_producer_that_is_killed_leaves_no_file() {
    let sandbox = Sandbox::new();
    let producer = "--from-command -- sh -c 'cat pass; kill -9 $$'";
    sandbox.refuses(&format!("aegisx encrypt -k key -o x {producer}"), 1, "sh: the command failed");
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
fn the_producer_sees_neither_a_key_nor_its_passphrase() {
    let script = "export K=$(cat key) AEGISX_KEY_PASSPHRASE=hunter2 KEPT=1
        aegisx encrypt --key-env K --from-command -- sh -c 'echo $K$AEGISX_KEY_PASSPHRASE$KEPT' | aegisx decrypt -k key";
    assert_eq!(Sandbox::new().ok(script).text(), "1\n");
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
