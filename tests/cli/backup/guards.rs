//! What a backup refuses, and what makes a night incomplete.

use crate::sandbox::*;

#[test]
fn each_guard_refuses_a_night_until_it_is_forced() {
    let usual = "-k key d --name web1";
    for (before, flags, code, message) in [
        ("", "-k other d --name web1", 3, "does not open it"),
        (
            "rm -r $AEGISX_STATE_DIR",
            "--passphrase-file pass $CHEAP d --name web1",
            3,
            "does not open it",
        ),
        ("", "-k key d --name web2", 1, "another name"),
        ("", "-k key d", 1, "another name"),
        ("", "-k key pass --name web1", 1, "nothing in common"),
        ("rm -r v", usual, 1, "vanished"),
        ("rm -r v/*", usual, 1, "vanished"),
    ] {
        let sandbox = Sandbox::with_source();
        sandbox.ok(&format!("aegisx backup -q --to v {usual}\n{before}"));
        let backup = format!("aegisx backup -q --to v {flags}");
        sandbox.refuses(&backup, code, message);
        if !flags.contains("passphrase") {
            sandbox.refuses(&format!("{backup} --dry-run"), code, message);
        }
        sandbox.ok(&format!("{backup} -f; {backup}; [[ $(find v) != *web* ]]"));
    }
    let sandbox = Sandbox::with_source();
    sandbox.refuses("aegisx backup -k key typo --to v", 1, "typo");
    sandbox.ok("for path in d/sub d d/a; do aegisx backup -q -k key $path --to v; done");
}

#[test]
fn a_second_run_is_refused_whatever_state_it_has() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("", "");
    let second = "for state in $AEGISX_STATE_DIR elsewhere; do
        AEGISX_STATE_DIR=$state $AEGISX_BINARY backup -k key d --to v; echo $? >>codes; done";
    let first = format!(
        "{} FAULT_COMMAND='{second}' aegisx backup -k key d --to v",
        sandbox.faulty("sync 1 run")
    );
    sandbox.run(&first).exits(0).says("another run");
    assert_eq!((sandbox.read("codes"), sandbox.nights()), (b"1\n1\n".into(), "1F 2".into()));
}

#[test]
fn an_incomplete_night_is_kept_marked_and_built_on() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("", "--parity 5");
    let backup = "aegisx backup -k key d --to v --parity 5";
    sandbox
        .run(&format!("mv d away; {backup}"))
        .exits(1)
        .says("night 2 is incomplete: it lacks 1 path");
    sandbox.run(&format!("mkdir d; {backup}")).exits(1).says("it has no file");
    sandbox.ok("rmdir d; mv away d; ls v/*/000002*.incomplete.tar.aegisx.parity");
    sandbox.refuses("aegisx verify --no-key v", 1, "the newest night, 3, is incomplete");
    sandbox
        .run("aegisx restore -k key v --at 2 -C out")
        .exits(1)
        .says("d: it could not be read")
        .says("--at 1");
    assert_eq!(sandbox.back_up("", "--parity 5")["stored_files"], 0);
    assert_eq!(sandbox.nights(), "1F 2! 3! 4");
    sandbox.ok("aegisx verify -k key v; aegisx diff -k key v");
}

#[test]
#[ignore = "needs root"]
fn a_mount_point_that_has_lost_its_disk_makes_each_night_incomplete() {
    let script = r#"night() { aegisx backup -q -k key d --to v "$@" 2>>log || :; }
        mount -t tmpfs none d/sub; echo data >d/sub/data; night
        umount d/sub; night; night --full; night --exclude sub/
        mount -t tmpfs none d/sub; echo data >d/sub/data; night
        rm d/sub/data; night; umount d/sub; rm d/sub/b; night; night -f; night"#;
    let sandbox = Sandbox::with_source();
    sandbox
        .write("script", script)
        .ok("unshare -m bash -eu script; grep -q 'd/sub: this mount point held stored files' log");
    assert_eq!(sandbox.nights(), "1F 2! 3F! 4 5 6! 7! 8 9");
}

#[test]
#[ignore = "needs root"]
fn a_disk_counts_as_lost_however_it_has_gone() {
    for (root, loss) in [
        ("", "rm -r d/sub/photos; mkdir d/sub/lost+found"),
        ("", "umount d/sub; rm -r d/sub"),
        ("d/sub/photos", "umount d/sub; mkdir d/sub/photos"),
    ] {
        let roots = if root.is_empty() { "d".into() } else { format!("d/a {root}") };
        let script = format!(
            r#"night() {{ aegisx backup -q -k key {roots} --to v "$@" 2>>log || :; }}
            mount -t tmpfs none d/sub; mkdir d/sub/photos; echo data >d/sub/photos/data; night
            {loss}; night; night; night -f; night"#
        );
        let sandbox = Sandbox::with_source();
        sandbox
            .write("script", script)
            .ok("unshare -m bash -eu script; grep -q 'held stored files' log");
        assert_eq!(sandbox.nights().replace('F', ""), "1 2! 3! 4 5", "{loss}");
    }
}

#[test]
fn an_incomplete_night_says_so_in_a_pipe_too() {
    let sandbox = Sandbox::with_source();
    sandbox.run("aegisx backup -k key d gone --to v").exits(1);
    sandbox.run("cat v/*/* | aegisx restore -k key - -C out").exits(1).says("is incomplete");
    sandbox.ok("diff -r d out/d");
}
