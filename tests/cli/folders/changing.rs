//! Files that change, shrink or fail while `pack` reads them.

use crate::sandbox::*;

/// One that is read ahead, and one that is streamed.
const LENS: [usize; 2] = [20_000, 600_000];
const PACK: &str = "aegisx pack -k key -j1 d -fo t.aegisx";
const REWRITE: &str = "head -c 16 /dev/urandom 1<>d/a";
const SHRINK: &str = "truncate -s -100 d/a";

/// Bytes with no zero among them, so that filler shows.
fn with_tree(len: usize) -> Sandbox {
    let sandbox = Sandbox::with_signed_file(1);
    sandbox.ok(&format!("mkdir d; head -c {len} <(yes) >d/a; cp d/a was; echo last >d/z"));
    sandbox
}

/// The pipe holds the run up in the middle of d/a.
fn pack_while(sandbox: &Sandbox, change: &str) -> Ran {
    sandbox.run(&format!(
        "aegisx pack -k key -j1 d -o - | {{ dd bs=1 count=1 status=none; {change}; cat; }} >t.aegisx"
    ))
}

fn pack_with_change_before_every_read(sandbox: &Sandbox, change: &str, pack: &str) -> Ran {
    sandbox.run(&format!("{} FAULT_COMMAND='{change}' {pack}", sandbox.faulty("read 0 run")))
}

#[test]
fn a_large_file_that_changes_once_is_read_again() {
    for change in [
        "truncate -s 11M d/a",
        "printf x 1<>d/a",
        "printf x 1<>d/a; echo more >>d/a",
        "printf x 1<>d/a; touch -r was d/a",
        "echo x | dd of=d/a bs=1M seek=11 conv=notrunc status=none; echo more >>d/a",
        "echo short >d/a",
    ] {
        for age in ["now", "yesterday"] {
            let sandbox = with_tree(12 << 20);
            sandbox.ok(&format!("ln d/a d/link; touch -d {age} d/a; touch -r d/a was"));
            pack_while(&sandbox, change).exits(0).says("warning: d/a: it changed");
            let listing = sandbox.ok("aegisx unpack -k key t.aegisx -C out; diff -r d out/d
                [[ out/d/a -ef out/d/link ]]; echo old >out/d/a
                cat t.aegisx | aegisx unpack -k key -fC out - d/a; cmp d/a out/d/a
                aegisx unpack -k key t.aegisx -C one d/link; cmp d/a one/d/link
                mkdir gnu; aegisx decrypt -k key <t.aegisx | tar x -C gnu; diff -r d gnu/d
                aegisx list -k key t.aegisx");
            assert_eq!(listing.text(), "d/\nd/a\nd/link\nd/z\n", "{change}");
        }
    }
}

#[test]
fn whenever_a_small_file_changes_one_version_of_it_is_packed() {
    for change in [SHRINK, REWRITE, "tr y n <was >d/a; echo more >>d/a"] {
        let sandbox = with_tree(LENS[0]);
        let script = format!("cp was d/a; FAULT_COMMAND='{change}' {PACK}");
        sandbox.at_every("read", "run", &script, |ran| {
            ran.exits(0);
            sandbox
                .ok("aegisx unpack -k key t.aegisx -fC out; cmp -s out/d/a was || cmp out/d/a d/a");
        });
    }
}

#[test]
fn growth_and_a_vanished_file_are_warnings() {
    for len in LENS {
        let sandbox = with_tree(len);
        pack_with_change_before_every_read(&sandbox, "echo more >>d/a", PACK)
            .exits(0)
            .says("warning: d/a: it changed while it was being read: what was added is not packed");
        sandbox.ok("aegisx unpack -k key t.aegisx -C out");
        let restored = sandbox.read("out/d/a");
        assert!(restored.len() >= len && sandbox.read("d/a").starts_with(&restored));
    }
    let sandbox = with_tree(12 << 20);
    sandbox.ok("head -c 1M was >d/b");
    pack_while(&sandbox, "rm d/b").exits(0).says("warning: d/b: it vanished");
    sandbox.ok("aegisx unpack -k key t.aegisx -C out; diff -r d out/d");
}

#[test]
fn a_new_name_for_a_file_is_no_change() {
    let sandbox = with_tree(12 << 20);
    sandbox.assert_silent_success(pack_while(&sandbox, "ln d/a elsewhere"));
    assert!(sandbox.read("t.aegisx").len() < 13 << 20);
}

#[test]
fn a_file_that_keeps_changing_is_named_by_pack_and_by_unpack() {
    for (len, change) in LENS.into_iter().flat_map(|len| [(len, REWRITE), (len, SHRINK)]) {
        let sandbox = with_tree(len);
        sandbox.ok(PACK);
        let pack = format!("{PACK} --signing-key web1");
        pack_with_change_before_every_read(&sandbox, change, &pack)
            .exits(1)
            .says("d/a: it kept changing");
        assert!(sandbox.has("t.aegisx.sig") && sandbox.names("t.incomplete").is_empty());
        for unpack in ["t.aegisx", "t.aegisx d/a", "- d/a < <(cat t.aegisx)"] {
            let ran = sandbox.run(&format!("rm -rf out; aegisx unpack -k key -C out {unpack}"));
            ran.exits(1).says("d/a: restored, but it kept changing");
            let restored = sandbox.read("out/d/a");
            assert!(
                restored.len() > len / 2 && sandbox.read("was")[16..].starts_with(&restored[16..])
            );
        }
        sandbox.ok("aegisx unpack -k key t.aegisx -C out d/z; cmp d/z out/d/z");
        let listed = sandbox.run("aegisx list -k key t.aegisx").exits(0).says("d/a: it kept");
        assert_eq!(listed.text(), "d/\nd/a\nd/z\n");
    }
}

#[test]
fn a_file_with_no_folder_in_the_archive_is_flagged_too() {
    let sandbox = with_tree(LENS[1]);
    pack_with_change_before_every_read(&sandbox, REWRITE, "aegisx pack -k key d/a -o t").exits(1);
    sandbox.run("aegisx unpack -k key t -C out").exits(1).says("it kept changing");
    sandbox.ok("mkdir gnu; aegisx decrypt -k key <t | tar x -C gnu; cmp gnu/d/a out/d/a");
}

#[test]
fn filler_after_a_read_error_never_becomes_the_file() {
    let sandbox = with_tree(LENS[1]);
    let bad = format!("{} FAULT_SECTOR=409600 FAULT_SECTOR_IN=d/a", sandbox.faulty("none"));
    sandbox.run(&format!("{bad} {PACK}")).exits(1).says("d/a: not packed: Input/output error");
    sandbox.ok("mv t.incomplete.aegisx t; mkdir -p out/d; cp was out/d/a");
    for command in
        ["unpack -fC out t", "unpack -fC out t d/a", "unpack -fC out < <(cat t)", "list t"]
    {
        let ran = sandbox.run(&format!("aegisx {command} -k key"));
        ran.exits(1).says("it could not be read when the archive was made");
        sandbox.ok("cmp was out/d/a; cmp d/z out/d/z");
    }
    sandbox
        .ok("mkdir gnu; aegisx decrypt -k key <t | tar x -C gnu; [[ ! -e gnu/d/a && -f gnu/d/z ]]");
}

#[cfg(feature = "zstd")]
fn with_frozen_archive() -> Sandbox {
    let frozen = |name| std::fs::read(format!("{ROOT}/tests/corpus/archives-v1/{name}")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("key", frozen("key")).write("t", frozen("changing.tar.zst.aegisx"));
    sandbox
}

#[test]
#[cfg(feature = "zstd")]
fn the_notes_in_the_corpus_keep_their_meaning() {
    let sandbox = with_frozen_archive();
    let ran = sandbox.run("aegisx unpack -k key t -C out").exits(1).never_says("d/replaced");
    ran.says("d/changed: restored, but")
        .says("d/cut: restored, but")
        .says("d/small: restored, but")
        .says("d/lost: not restored");
    let sizes = sandbox.ok("cd out/d; stat -c '%n %s' *; tr -d 'y\\n' <cut");
    assert_eq!(sizes.text(), "changed 300000\ncut 290000\nreplaced 280000\nsmall 1000\n");
}

#[test]
#[cfg(feature = "zstd")]
#[ignore = "needs bsdtar and python3"]
fn other_tars_pass_over_the_notes_and_leave_no_filler() {
    with_frozen_archive().ok(r#"aegisx unpack -k key t -C ours 2>err || grep -q d/lost err
        python() { python3 -W ignore -c 'import sys, tarfile
tarfile.open(fileobj=sys.stdin.buffer, mode="r|").extractall()'; }
        for tar in 'tar x' 'bsdtar xf -' python; do
            rm -rf out; mkdir out; aegisx decrypt -z -k key <t | (cd out; $tar)
            for name in changed replaced small; do cmp out/d/$name ours/d/$name; done
            [[ ! -e out/d/cut && ! -e out/d/lost ]]
        done"#);
}
