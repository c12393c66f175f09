//! What `unpack` and `list` make of tars that `pack` would never write.

use serde_json::json;

use super::run::*;
use super::tar::Tar;

#[test]
fn names_that_lead_out_and_devices_are_refused_and_the_rest_is_restored() {
    let sandbox = Sandbox::new();
    let outside = sandbox.path("outside").to_str().unwrap().replace('\\', "/");
    let outside = &outside[outside.find('/').unwrap()..];
    let tar = (Tar::default().file("../a", "x").file("in/../../b", "x").folder("in/.."))
        .pax(&[("path", outside)])
        .file("harmless", "x")
        .entry(b'L', "././@LongLink", 0, "../c\0")
        .file("harmless", "x")
        .pax(&[("path", "d\0/e")])
        .file("harmless", "x")
        .header(b'3', "null", "", 0o666, 0)
        .header(b'4', "disk", "", 0o666, 0)
        .entry(b'M', "continued", 0o644, "x")
        .file(".", "x")
        .hard_link("up", "../key")
        .hard_link("absolute", "/etc/passwd")
        .file("./in//good", "kept");
    let before = sandbox.seal(tar.end()).folders(&["out"]).snapshot();
    let ran = sandbox.unpack("-f").run().exits(1);
    let ran = ["../a", "in/../../b", "in/..", "../c", "a hard link to ../key"]
        .iter()
        .fold(ran, |ran, name| ran.says(&format!("{name}: refused: its name has .. in it")));
    ran.says("outside: refused: its name is absolute")
        .says("a hard link to /etc/passwd: refused: its name is absolute")
        .says("a NUL")
        .says("null: refused: it is a device")
        .says("disk: refused: it is a device")
        .says("continued: refused: it is of an unknown type")
        .says(".: refused: only a folder");
    assert_eq!(sandbox.files_in("out"), ["in/good"]);
    std::fs::remove_dir_all(sandbox.path("out/in")).unwrap();
    assert!(sandbox.snapshot() == before);
}

#[test]
#[cfg(windows)]
fn names_that_windows_reads_otherwise_are_refused() {
    let sandbox = Sandbox::new();
    let names = [r"..\a", "C:/b", "c:stream", "NUL", "con.txt", "com1", "d.", "e ", r"\f"];
    let tar = names.iter().fold(Tar::default(), |tar, name| tar.file(name, "x"));
    let before = sandbox.seal(tar.file("good", "x").end()).folders(&["out"]).snapshot();
    let ran = sandbox.unpack("").run().exits(1);
    assert_eq!(ran.stderr.matches("Windows cannot").count(), names.len(), "{}", ran.stderr);
    std::fs::remove_file(sandbox.path("out/good")).unwrap();
    assert!(sandbox.snapshot() == before);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_is_written_or_linked_through_a_symlink() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -m 700 victim out; echo secret >victim/file; ln -s ../victim out/old
        ln -s ../victim/file out/old-file; touch -d @5 victim victim/file");
    let mut tar = Tar::default().symlink("new", "../victim").symlink("new-file", "../victim/file");
    tar = tar.folder("real").symlink("inner", "real");
    for link in ["old", "new", "inner"] {
        tar = (tar.file(&format!("{link}/file"), "x").folder(link).folder(&format!("{link}/sub")))
            .symlink(&format!("{link}/link"), "x")
            .hard_link(&format!("from-{link}"), &format!("{link}/file"));
    }
    sandbox.seal(tar.file("old-file", "x").file("new-file", "x").end());
    let state = "find victim -printf '%p %m %T@ %n\n'; cat victim/file";
    let before = sandbox.ok(state).stdout;
    for flags in ["", "-f", "-f -j1"] {
        sandbox.unpack(flags).run().exits(1).says("old/file: old: is a symlink, and nothing is");
        assert_eq!(sandbox.ok(state).stdout, before);
        assert_eq!(sandbox.files_in("out"), ["inner", "new", "new-file", "old", "old-file"]);
    }
    sandbox.ok("test ! -L out/old-file -a ! -L out/new-file; test $(readlink out/new) = ../victim");
}

#[test]
fn only_force_replaces_and_never_a_folder_the_archive_or_the_key() {
    let sandbox = Sandbox::new();
    let many =
        (0..30).fold(Tar::default(), |tar, number| tar.file(&format!("many/{number}"), "new"));
    sandbox.seal(many.file("large", data(5 * SEGMENT)).end()).unpack("").ok();
    sandbox.write("out/many/0", "mine").write("out/large", "mine");
    let ran = sandbox.unpack("").run().exits(1).says("21 more: already exists").says("use -f");
    assert_eq!(ran.stderr.lines().count(), 12);
    assert!(sandbox.read("out/many/0") == b"mine" && sandbox.read("out/large") == b"mine");
    sandbox.unpack("-f").ok();
    assert!(sandbox.read("out/many/0") == b"new" && sandbox.read("out/large") == data(5 * SEGMENT));
    assert_eq!(sandbox.files_in("out").len(), 31);

    let tar = Tar::default().file("key", "x").file("t.aegisx", "x").file("out", "x").folder("pass");
    (sandbox.seal(tar.end()).aegisx("unpack -k key t.aegisx -f"))
        .refuses(1, "key: it would replace the archive, a companion or a credential")
        .says("t.aegisx: it would replace")
        .says("out: a folder is in its place")
        .says("pass: is not a folder");
}

#[test]
fn the_later_of_two_members_wins_and_a_link_gets_only_what_the_archive_has() {
    let sandbox = Sandbox::new();
    let tar =
        Tar::default().file("a", "old").hard_link("b", "a").file("a", "new").hard_link("a", "a");
    let tar = tar.file("there", "archived").hard_link("c", "there").hard_link("d", "private");
    sandbox.folders(&["out"]).write("out/there", "stale").write("out/private", "mine");
    sandbox.seal(tar.end()).unpack("").run().exits(1).says("c: a hard link to there: that member");
    assert_eq!(sandbox.files_in("out"), ["a", "b", "private", "there"]);
    assert!(sandbox.read("out/a") == b"new" && sandbox.read("out/b") == b"old");
}

#[test]
fn a_hard_link_can_be_restored_alone() {
    let sandbox = Sandbox::new();
    let tar = Tar::default().file("a", "first").hard_link("x/b", "a").hard_link("x/c", "a");
    sandbox.seal(tar.file("a", "second").hard_link("x/d", "a").end());
    let piped = sandbox.aegisx("unpack -k key -C out - x").input(Via::Pipe, "t.aegisx");
    piped.run().exits(1).says("x/b: a hard link to a").says("unpack the two together");
    sandbox.unpack("x").ok();
    assert_eq!(sandbox.files_in("out"), ["x/b", "x/c", "x/d"]);
    let contents = ["b", "c", "d"].map(|name| sandbox.read(&format!("out/x/{name}")));
    assert_eq!(contents, [&b"first"[..], b"first", b"second"]);

    let tar = Tar::default().file("a", "old").hard_link("b", "a").file("b", "new");
    sandbox
        .seal(tar.hard_link("c", "gone").end())
        .unpack("b c")
        .run()
        .exits(1)
        .says("c: a hard link");
    assert_eq!(sandbox.read("out/b"), b"new");
}

#[test]
fn success_waits_for_the_end_of_the_file_and_a_cut_member_never_appears() {
    let sandbox = Sandbox::new();
    let whole = Tar::default().file("a", "x").file("b", data(7 * SEGMENT)).end();
    sandbox.seal([&whole[..], &[0; 3 * SEGMENT]].concat());
    sandbox.edit("t.aegisx", "tail", |file| file.truncate(file.len() - SEGMENT));
    sandbox.edit("t.aegisx", "body", |file| file.truncate(6 * SEGMENT));
    for via in [Via::Name, Via::Pipe] {
        for (name, files) in [("tail", &["a", "b"][..]), ("body", &["a"])] {
            let out = format!("{name}{via:?}");
            sandbox
                .aegisx(format!("unpack -k key -C {out}"))
                .input(via, name)
                .run()
                .exits(4)
                .says("truncated");
            assert_eq!(sandbox.files_in(&out), files);
            sandbox.aegisx("list -k key").input(via, name).run().exits(4).says("truncated");
        }
    }
    // What a tar that was killed leaves, even between two members.
    for len in [1024, 1536, 3 * SEGMENT, whole.len() - 1024] {
        sandbox.seal(&whole[..len]).unpack("-f").run().exits(4).says("the tar in it stops");
        sandbox.aegisx("list -k key t.aegisx").run().exits(4).says("the tar in it stops");
    }
    sandbox.seal(whole.repeat(2)).unpack("-f").run().exits(1).says("more data follows");
}

#[test]
fn what_is_no_tar_or_a_bad_one_is_named() {
    let sandbox = Sandbox::new();
    for plaintext in [vec![], data(5), data(2000)] {
        sandbox.seal(plaintext).unpack("").refuses(1, "not a tar archive");
    }
    sandbox.seal(b"\x1f\x8b\x08").unpack("").refuses(1, "compressed with gzip");
    let pax = |records: &[(&str, &str)]| Tar::default().pax(records).file("a", "xy").end();
    let sparse = |map| pax(&[("GNU.sparse.size", "9"), ("GNU.sparse.map", map)]);
    let long = "a".repeat(70_000);
    for (tar, code, message) in [
        ([&Tar::default().folder("d").0[..], &data(2000)].concat(), 4, "no header at offset 512"),
        (Tar::default().entry(b'x', "x", 0, "99 a=b\n").end(), 4, "a bad pax record"),
        (Tar::default().pax(&[("path", "a")]).end(), 4, "no header"),
        (pax(&[("size", "-1")]), 4, "a bad number"),
        (pax(&[("mtime", "1.x")]), 4, "a bad number"),
        (pax(&[("size", "18446744073709551615")]), 4, "larger than any file"),
        (pax(&[("size", "4000000000000000000")]), 4, "stops before its end"),
        (sparse("4,1,2,1"), 4, "map of holes"),
        (sparse("8,2"), 4, "map of holes"),
        (sparse("0,1"), 4, "map of holes"),
        (sparse("18446744073709551615,2"), 4, "map of holes"),
        (pax(&[("path", &long)]), 5, "64 KiB"),
        (Tar::default().header(b'x', "x", "", 0, 1 << 32).end(), 5, "4 MiB"),
        (Tar::default().header(b'L', "x", "", 0, 1 << 32).end(), 5, "4 MiB"),
    ] {
        sandbox.seal(tar).unpack("").run().exits(code).says(message);
        sandbox.aegisx("list -k key t.aegisx").run().exits(code).says(message);
        assert_eq!(sandbox.files_in("out"), [""; 0]);
    }
    sandbox.seal(sparse("2,1,5,1")).unpack("").ok();
    assert_eq!(sandbox.read("out/a"), b"\0\0x\0\0y\0\0\0");
}

#[test]
fn a_listing_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    let tar = Tar::default().pax(&[("path", "a\n\x1b[2J"), ("mtime", "-1.25"), ("uid", "3000000")]);
    sandbox.seal(tar.entry(b'0', "a", 0o4750, "abc").symlink("d/l", "to\r").end());
    let list = |flags: &str| sandbox.aegisx(format!("list -k key t.aegisx {flags}")).ok();
    assert_eq!(list("").text(), "a\\n\\u{1b}[2J\nd/l\n");
    assert_eq!(
        list("-v d").text(),
        "lrwxrwxrwx 0/0                  0 2001-09-09T01:46:40Z d/l -> to\\r\n"
    );
    let first: serde_json::Value =
        serde_json::from_str(list("--json").text().lines().next().unwrap()).unwrap();
    let expected = json!({"name": "a\n\x1b[2J", "name_base64": null, "type": "file", "size": 3, "mode": "4750",
        "uid": 3_000_000, "gid": 0, "mtime": -2, "mtime_nanos": 750_000_000, "target": null, "target_base64": null});
    assert_eq!(first, expected);
    #[cfg(unix)]
    assert_eq!(list(r"a\n\u{1b}[2J").text().lines().count(), 1);
    sandbox.unpack("").args([""]).refuses(2, "empty");
    sandbox.aegisx("list -k key t.aegisx d/x").refuses(1, "d/x: not found in the archive");
}

/// `.ci/file-systems` runs this where two spellings are one name.
#[test]
fn force_never_replaces_the_key_or_an_earlier_member_in_another_case() {
    let sandbox = Sandbox::new();
    let (folds, key) = (sandbox.has("KEY"), sandbox.read("key"));
    let tar = Tar::default()
        .file("KEY", "x")
        .file("D/f", "1")
        .file("d/f", "2")
        .file("a", "3")
        .file("A", "4");
    sandbox.seal(tar.end());
    for _over_its_own_files in 0..2 {
        let ran = sandbox.aegisx("unpack -k key t.aegisx -f").run().exits(folds.into());
        assert_eq!(ran.stderr.matches("an earlier member").count(), if folds { 2 } else { 0 });
        let contents = ["D/f", "d/f", "a", "A"].map(|name| sandbox.read(name)).concat();
        assert!(contents == if folds { b"1133" } else { b"1234" } && sandbox.read("key") == key);
    }
}

/// Two workers each get one spelling of every name, at the same place in their batches.
#[test]
fn members_that_differ_in_case_never_overwrite_each_other_on_any_disk() {
    let sandbox = Sandbox::new();
    let folds = sandbox.has("KEY");
    let pairs: Vec<_> = (0..64).map(|n| [format!("README{n}"), format!("readme{n}")]).collect();
    let names = (0..2).flat_map(|case| pairs.iter().map(move |pair| &pair[case]));
    sandbox.seal(names.fold(Tar::default(), |tar, name| tar.file(name, name.as_str())).end());
    for flags in ["-v -j4", "-v -j4", "-v -j4", "-v -j4 -f"] {
        let ran = sandbox.unpack(flags).run().exits(folds.into());
        for pair in &pairs {
            let is_there = |name: &&String| sandbox.read(&format!("out/{name}")) == name.as_bytes();
            let missing: Vec<_> = pair.iter().filter(|name| !is_there(name)).collect();
            let is_named = |name: &&String| ran.stderr.contains(&format!("{name}: "));
            let named: Vec<_> = pair.iter().filter(is_named).collect();
            assert!(missing.len() == usize::from(folds) && named == missing, "{}", ran.stderr);
        }
        assert_eq!(sandbox.files_in("out").len(), if folds { 64 } else { 128 });
        std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}
