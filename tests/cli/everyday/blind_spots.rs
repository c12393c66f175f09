//! Cases in which `diff` or the choice of members could pass over something in silence.

use crate::sandbox::*;

#[test]
#[ignore = "needs root, to mount"]
fn a_mount_that_was_packed_is_compared_and_one_that_was_not_is_passed_over() {
    let ran = Sandbox::new().run("mkdir -p d/m; echo >d/a; mount -t tmpfs none d/m; trap 'umount d/m' EXIT; echo >d/m/b
        aegisx pack -k key --one-file-system d -o without; aegisx pack -k key --one-file-system d d/m -o with
        echo >d/m/new; aegisx diff -k key without; aegisx diff -k key with");
    assert!(ran.exits(8).text().contains("d/m/new"));
}

#[test]
fn names_beside_the_files_that_were_packed_are_told_of() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p d/sub; echo | tee d/{a,sub/b} >/dev/null; aegisx pack -k key d/a d/sub/b -o x; aegisx diff -k key x");
    sandbox.run("echo >d/.env; aegisx diff -q -k key x").exits(0).says("such as d/.env");
}

#[test]
fn the_verdict_does_not_depend_on_the_current_folder() {
    let ran = Sandbox::new().run(
        "mkdir -p a/d b/d; echo >a/d/f; top=$PWD
        cd a; aegisx pack -k ../key d --exclude $top/b/d/private -o ../x; echo >d/private
        cd ../b; aegisx diff -k ../key ../x -C ../a",
    );
    assert!(ran.exits(8).text().contains("d/private"));
}

#[test]
fn damage_to_the_first_name_of_a_hard_link_is_called_damage() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir d; for n in a c e g; do head -c 200000 /dev/urandom >d/$n; done; ln d/c d/f; aegisx pack -k key d -o x");
    sandbox.edit("x", "x", |bytes| bytes[205_000] ^= 1);
    for flags in ["-C out", "-O"] {
        sandbox
            .run(&format!("aegisx unpack -k key x d/f {flags} >got"))
            .exits(4)
            .says("d/c is lost");
    }
}

#[test]
fn an_exact_name_wins_over_the_one_that_is_shown_so() {
    let script = r"mkdir d; echo line >$'d/a\nb'; echo literal >'d/a\nb'; aegisx pack -k key d -o x
        aegisx unpack -k key x -O 'd/a\nb'";
    assert_eq!(Sandbox::new().ok(script).text(), "literal\n");
}

#[test]
fn a_member_that_is_named_and_excluded_gets_a_warning() {
    let script = "mkdir d; echo >d/a.tmp; aegisx pack -k key d -o x; aegisx unpack -k key x d/a.tmp --exclude '*.tmp' -C out";
    Sandbox::new().run(script).exits(0).says("no member is left to restore");
}
