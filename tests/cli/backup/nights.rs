//! What a night holds, when a chain ends, and what `--keep` removes.

use crate::sandbox::*;

#[test]
fn tar_alone_restores_each_increment_over_its_full_archive() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("chmod 700 d/sub; ln d/a d/link; mkdir d/quiet; echo q >d/quiet/q", "");
    sandbox.back_up("echo changed >>d/sub/b; echo changed >>d/a", "");
    let unchanged = sandbox.back_up("", "");
    assert!(
        unchanged["stored_files"] == 0 && unchanged["size"].as_u64() < Some(8000),
        "{unchanged}"
    );
    sandbox
        .ok("mkdir out; for it in v/*/*; do aegisx decrypt -k key $it -o - | tar xp -C out; done
        aegisx diff -k key v -C out; [[ $(ls -A out) == d && out/d/a -ef out/d/link ]]");

    // From a pipe, it has its own files and the folders that keep them private.
    let piped = sandbox.run("cat v/*/000002* | aegisx unpack -k key -C piped");
    piped.exits(4).says("not the whole tree");
    assert_eq!(sandbox.tree("piped/d"), ["a", "link", "sub/b"]);
    assert_eq!(sandbox.ok("stat -c %a piped/d/sub").text(), "700\n");
    sandbox
        .run("cat v/*/000003* | aegisx unpack -k key -C none")
        .exits(4)
        .says("not the whole tree");
    sandbox
        .run("cp v/*/000002* alone; aegisx unpack -k key alone -C part")
        .exits(4)
        .says("d/big is lost");
    sandbox
        .ok("ln -s v/*/000002* latest; aegisx restore -k key latest -C named; diff -r d named/d");
}

#[test]
fn files_with_no_folder_make_a_backup_too() {
    let sandbox = Sandbox::with_source();
    sandbox.ok("cd d; for _ in 1 2; do aegisx backup -q -k ../key a big --to ../v; done
        aegisx restore -k ../key ../v -C ../out; cmp big ../out/big");
    assert_eq!(
        (sandbox.tree("out"), sandbox.nights()),
        (vec!["a".into(), "big".into()], "1F 2".into())
    );
    assert!(!sandbox.has("out/.aegisx-index"));
}

#[test]
fn a_backup_never_holds_itself_or_the_state() {
    let sandbox = Sandbox::with_source();
    sandbox.ok("export AEGISX_STATE_DIR=$PWD/d/state
        for _ in 1 2; do aegisx backup -q -k key d --to d/sub/v; done
        find d | aegisx backup -q -k key --files-from - --exclude state --to d/sub/v
        for night in 1 2 3; do aegisx list -k key d/sub/v --at $night; done >names
        if grep -e d/sub/v -e destinations/. names; then exit 1; fi");
    sandbox.run("aegisx diff -k key d/sub/v").exits(0).says("lies in the tree");
    sandbox.refuses("aegisx backup -k key d/sub --to d", 2, "never packed");
    sandbox.refuses("aegisx backup -k key d --to d/sub/v/0*", 2, "one chain");
    sandbox.refuses("aegisx backup -k key d --to -", 2, "needs a folder");
}

#[test]
fn files_that_share_the_folder_of_the_backup_are_not_left_out_in_silence() {
    let sandbox = Sandbox::with_source();
    sandbox.ok("rm d/sub/b; mkdir d/sub/lost+found; aegisx backup -q -k key d --to d/sub; echo mine >d/sub/mine");
    sandbox
        .run("aegisx backup -k key d --to d/sub")
        .exits(1)
        .says("it holds mine beside the backup");
    sandbox.ok("aegisx backup -q -k key d --to d/sub --exclude sub/");
}

#[test]
fn a_named_symlink_is_followed_unless_another_path_holds_its_folder() {
    let sandbox = Sandbox::with_source();
    sandbox.ok("mkdir real; echo data >real/f; ln -s real data; ln -s d/sub short");
    sandbox.run("aegisx backup -q -k key d data short --to v").exits(0);
    sandbox.ok("aegisx restore -k key v -C out; cmp real/f out/data/f; test -L out/short");
}

#[test]
fn a_new_chain_starts_only_when_the_old_one_cannot_serve() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("aegisx keygen -q -o pair >/dev/null; aegisx keygen -y pair >pub", "");
    for (before, flags, reason) in [
        ("", "--full", ""),
        ("rm -r $AEGISX_STATE_DIR", "", "no state"),
        (
            "cp -a $AEGISX_STATE_DIR old; aegisx backup -q -k key d --to v; cp -a old/. $AEGISX_STATE_DIR",
            "",
            "no state",
        ),
        ("", "-R pub", "credentials"),
        ("", "-R pub -c 128l", "flags"),
        (
            "aegisx rekey -q -k key --remove-recipients-file pub $(ls v/*/* | tail -1)",
            "-R pub -c 128l",
            "rekeyed",
        ),
        (
            "head -c 500K /dev/urandom >d/new; aegisx backup -q -k key -R pub -c 128l d --to v",
            "-R pub -c 128l",
            "outweigh",
        ),
        (&sandbox.on_day(30), "-R pub -c 128l", "30 days"),
        (&sandbox.on_day(38), "-R pub -c 128l --keep 1w", "7 days"),
    ] {
        sandbox
            .run(&format!("{before}\naegisx backup -k key d --to v {flags}"))
            .exits(0)
            .says(reason)
            .says("(full)");
    }
    let before = format!(
        "{} aegisx rekey -q -k key --add --new-key other --recursive v",
        sandbox.on_day(40)
    );
    assert_eq!(sandbox.back_up(&before, "-R pub -c 128l")["full"], false);
}

#[test]
fn references_outlast_reencrypting_and_copying() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("", "");
    sandbox.back_up("echo new >d/a", "");
    sandbox.ok("aegisx rekey -q -k key --reencrypt --new-key other --recursive v; cp -r v copy
        aegisx restore -k other copy -C out; diff -r d out/d; aegisx verify -k other copy");
}

#[test]
fn at_takes_a_number_a_local_date_or_a_time() {
    let sandbox = Sandbox::with_source();
    let times = [0, 2, 4].map(|day| {
        sandbox.back_up(&format!("{} echo {day} >d/a", sandbox.on_day(day)), "")["time"].clone()
    });
    let at = |when: &str| sandbox.run(&format!("aegisx restore -k key v -O d/a --at {when}"));
    let second = times[1].as_str().unwrap();
    for (when, contents) in
        [("1", "0\n"), ("3", "4\n"), (second, "2\n"), (&second.replace('Z', "+00:01"), "0\n")]
    {
        assert_eq!(at(when).exits(0).text(), contents, "{when}");
    }
    for zone in ["AAA-14", "BBB+12"] {
        let script = format!(
            "export TZ={zone}; for shift in 0 -1; do
            aegisx restore -k key v -O d/a --at $(date +%F -d \"{second} $shift day\"); done"
        );
        assert_eq!(sandbox.ok(&script).text(), "2\n0\n");
    }
    at("2001-01-01").exits(1).says("no night as early");
    at("2026").exits(1).says("no night 2026");
    sandbox.back_up(&format!("{} echo dead clock >d/a", sandbox.on_day(-9000)), "");
    assert_eq!(at(second).exits(0).text(), "2\n");
    sandbox.refuses("aegisx list -k key v/*/000001* --at 1", 2, "folder of a backup");
}

#[test]
fn the_history_of_a_file_has_each_version_once() {
    let sandbox = Sandbox::with_source();
    let write = |text: &str| format!("echo {text} >d/a; touch -d @1000000000 d/a");
    for (before, flags) in [
        (write("1") + "; ln d/a d/link", ""),
        ("echo >>d/sub/b".into(), ""),
        (write("2"), ""),
        (String::new(), "--full"),
        (write("3"), "--full"),
        ("chmod 600 d/a".into(), ""),
    ] {
        sandbox.back_up(&before, flags);
    }
    for name in ["d/a", "d/link"] {
        let versions = sandbox.history(&format!("-k key v {name}"));
        assert_eq!(Vec::from_iter(versions.iter().map(|it| &it["number"])), [1, 3, 5, 6]);
        assert!(versions.iter().all(|it| it["name"] == name && it["size"] == 2));
    }
    sandbox.refuses("aegisx list -k key v --history d/none", 1, "no night has such a file");
}

#[test]
fn a_dry_run_says_what_the_real_one_does() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("ln d/big d/link", "");
    sandbox.back_up("", "--full");
    sandbox.write("d/sub/b", "new");
    let dry = sandbox.refuses(
        "aegisx backup -k key d --to v --keep 2 --dry-run",
        0,
        "would store 1 file (3 B); 3 unchanged; would remove 1",
    );
    let first = sandbox.history("v")[0]["file"].clone();
    assert_eq!(dry.text(), format!("store d/sub/b\nremove {}\n", first.as_str().unwrap()));
    sandbox
        .run("aegisx backup -k key d --to v --keep 2")
        .exits(0)
        .says("stored 1 file (3 B) in")
        .says("3 unchanged; removed 1");
    assert_eq!(sandbox.nights(), "2F 3");
}

#[test]
fn keep_removes_at_most_two_chains_and_none_for_a_bad_night() {
    let sandbox = Sandbox::with_source();
    (0..6).for_each(|_| _ = sandbox.back_up("", "--full"));
    let far_ahead = sandbox.on_day(3000);
    sandbox.run(&format!("{far_ahead} aegisx backup -k key d gone --to v --keep 7d")).exits(1);
    assert_eq!(sandbox.nights(), "1F 2F 3F 4F 5F 6F 7F!");
    sandbox.back_up(&far_ahead, "--keep 7d");
    assert_eq!(sandbox.nights(), "3F 4F 5F 6F 7F! 8");

    // A night that cannot be restored is not one of those that are kept.
    sandbox.back_up("truncate -s -1 v/000007*/000007*", "--keep 4");
    assert_eq!(sandbox.nights(), "4F 5F 6F 7F! 8 9F");
    sandbox.back_up("", "--name another -f --keep 1");
    assert_eq!(sandbox.nights(), "4F 5F 6F 7F! 8 9F 10F");
    sandbox.refuses("aegisx backup -k key d --to v --keep 3m", 2, "minutes or months");
}

#[test]
fn keep_never_leaves_only_a_damaged_chain() {
    let sandbox = Sandbox::with_source();
    let flags = "--parity 5 --keep 2";
    sandbox.back_up("", flags);
    sandbox.back_up("", &format!("{flags} --full"));
    sandbox.ok(
        "dd if=/dev/zero of=$(echo v/*/000002*x) bs=100K seek=1 count=2 conv=notrunc status=none",
    );
    sandbox.run(&format!("aegisx backup -k key d --to v {flags}")).exits(4).says("removes nothing");
    assert_eq!(sandbox.nights(), "1F 2F 3");
    sandbox.run(&format!("aegisx backup -k key d --to v {flags} --full")).exits(4);
    sandbox.back_up("", flags);
    assert_eq!(sandbox.nights(), "4F 5");
}

#[test]
fn the_temporary_file_of_a_killed_full_night_is_removed() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("", "");
    sandbox.back_up("cd v; left=$(ls | sed s/000001/000002/); mkdir $left; cp 000001*/* $left/.aegisx-0123456789abcdef.tmp; cd ..", "");
    assert_eq!(sandbox.names("v").len(), 1);
}

#[test]
fn keep_can_be_killed_at_any_point() {
    let sandbox = Sandbox::with_source();
    for flags in ["", "", "--full", "", "--full"] {
        sandbox.back_up("echo >>d/a", &format!("--parity 5 {flags}"));
    }
    sandbox.ok("mv v start");
    let script = "rm -rf v; cp -a start v; aegisx backup -q -k key d --to v --parity 5 --keep 1";
    sandbox.at_every("unlink", "kill", script, |_| {
        sandbox.run("aegisx verify -k key v && aegisx diff -k key v --at 5").exits(0);
    });
    assert!(sandbox.nights().starts_with("5F"));
}

#[test]
fn a_file_that_keeps_changing_is_named_and_stored_again() {
    let sandbox = Sandbox::with_source();
    let script = "FAULT_COMMAND='head -c 400K /dev/urandom 1<>d/big' aegisx backup -k key d --to v";
    sandbox
        .run(&format!("{} {script}", sandbox.faulty("read 0 run")))
        .exits(1)
        .says("d/big: it kept changing");
    sandbox.run("aegisx restore -k key v -C out").exits(1).says("kept changing");
    assert_eq!(
        (sandbox.back_up("", "")["stored_files"].clone(), sandbox.nights()),
        (1.into(), "1F 2".into())
    );
    sandbox.ok("aegisx diff -k key v");
}

#[test]
fn an_index_of_many_pages_is_read_in_part_and_its_damage_is_contained() {
    let sandbox = Sandbox::with_source();
    // Each entry holds the target of its symlink, so this index is too long to wait for the end.
    for number in 0..2400 {
        let path = sandbox.path(&format!("d/sub/{number}"));
        std::os::unix::fs::symlink("target/".repeat(570) + "x", path).unwrap();
    }
    sandbox.back_up("", "");
    let file = sandbox.back_up("echo new | tee d/sub/1000x d/z >d/a", "")["file"].clone();
    sandbox.ok("aegisx diff -k key v; aegisx decrypt -k key v/*/000002* -o - | tar t >/dev/null");
    assert!(sandbox.bytes_read_by("restore -k key v -O d/big d/z") < 1_500_000);

    let file = file.as_str().unwrap();
    sandbox.edit(file, file, |bytes| bytes[100_000] ^= 1);
    sandbox
        .run("aegisx restore -k key v -C out --no-sync")
        .exits(4)
        .says("has lost the unchanged files from");
    assert!((2300..2400).contains(&sandbox.tree("out").len()));
    assert_eq!(
        ["out/d/z", "out/d/a", "out/d/sub/1000x"].map(|name| sandbox.read(name)),
        [b"new\n"; 3]
    );
}
