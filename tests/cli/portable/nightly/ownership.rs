//! A mirror replaces and deletes only what it has written, and not even that in any doubt.

use std::fs;

use super::*;

fn with_files(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top/sub", "v"]).write("top/.DS_Store", "");
    (0..count)
        .for_each(|it| _ = sandbox.write_on(day(it as u64), &format!("top/sub/{it}"), "data"));
    sandbox.night("");
    sandbox
}

#[test]
fn the_files_of_others_are_named_and_stay() {
    let sandbox = after_first_night("");
    sandbox.folders(&["second"]).write("second/c", "three");
    sandbox.aegisx(NIGHT.replace("top", "second")).ok();
    sandbox.aegisx("encrypt -k other pass -o v/only-copy.aegisx").ok();
    sandbox.aegisx("pack -k key second -o v/sub/archive.tar.aegisx").ok();
    fs::remove_dir_all(sandbox.path("top/sub")).unwrap();

    let ran = sandbox.aegisx(format!("{} --delete", NIGHT.replace("-q", ""))).run().exits(0);
    let ran = ran.says("only-copy.aegisx: kept, because this mirror did not write it");
    ran.says("c.aegisx: kept, because it belongs to another source's mirror").says("--adopt");
    assert_eq!(
        sandbox.outputs(),
        ["a.aegisx", "c.aegisx", "only-copy.aegisx", "sub/archive.tar.aegisx"]
    );

    for name in ["top/only-copy", "top/c"] {
        sandbox.write(name, "mine").failed_night("", 1, "this mirror did not write it");
        fs::remove_file(sandbox.path(name)).unwrap();
    }
}

#[test]
fn a_file_that_took_the_place_of_an_output_is_not_the_mirrors() {
    let sandbox = after_first_night("");
    sandbox.aegisx("encrypt -k other -f pass -o v/a.aegisx").ok();
    sandbox.failed_night("", 1, "this mirror did not write it");
    fs::remove_file(sandbox.path("top/a")).unwrap();
    sandbox.aegisx(format!("{NIGHT} --delete")).run().exits(0).says("that it did not write");
    assert_eq!(sandbox.decrypt("-k other", "v/a.aegisx"), sandbox.read("pass"));
}

#[test]
fn adopt_removes_leftovers_but_only_encrypted_files() {
    let sandbox = after_first_night("");
    let encrypted = || sandbox.aegisx("encrypt -k key pass -o -").ok().stdout;
    sandbox.folders(&["v/old/empty", "v/mixed", "v/cache"]);
    for name in ["old/c.aegisx", "mixed/d.aegisx", "cache/e.aegisx", "f.tmp.aegisx", "renamed"] {
        sandbox.write(&format!("v/{name}"), encrypted());
    }
    sandbox.write("v/mixed/notes.aegisx", "plain").write("v/mixed/empty.aegisx", "");
    sandbox.aegisx(format!("keygen --passphrase-file pass {CHEAP} -o v/id.aegisx")).run().exits(0);
    let flags = "--delete --adopt --exclude cache/ --exclude *.tmp";
    let key = "-k v/id.aegisx --key-passphrase-file pass";
    sandbox.night(key);
    fs::remove_dir_all(sandbox.path("top/sub")).unwrap();

    let before = sandbox.snapshot();
    let foreseen = sandbox.aegisx(format!("{NIGHT} {flags} {key} --dry-run")).ok();
    let doomed = ["mixed/d.aegisx", "old/c.aegisx", "old/empty", "old", "sub/b.aegisx", "sub"];
    assert_eq!(foreseen.text(), native(&doomed.map(|it| format!("remove v/{it}\n")).concat()));
    assert!(sandbox.snapshot() == before);
    assert_eq!(
        sandbox.night(&format!("{flags} {key}")),
        ["mixed/d.aegisx", "old/c.aegisx", "sub/b.aegisx"]
    );
    assert!(!sandbox.has("v/old") && !sandbox.has("v/sub"));
}

#[test]
fn a_source_that_has_moved_adopts_its_mirror() {
    let sandbox = after_first_night("");
    fs::rename(sandbox.path("top"), sandbox.path("moved")).unwrap();
    fs::remove_file(sandbox.path("moved/a")).unwrap();
    let night = format!("{} --delete", NIGHT.replace("top", "moved"));
    sandbox.aegisx(&night).run().exits(1).says("add --adopt");
    assert_eq!(sandbox.outputs(), BOTH);
    sandbox.aegisx(format!("{night} --adopt")).ok();
    sandbox.aegisx(&night).ok();
    assert_eq!(sandbox.outputs(), ["sub/b.aegisx"]);
}

#[test]
fn several_folders_that_shrink_to_one_keep_their_backups() {
    let sandbox = Sandbox::new();
    sandbox
        .folders(&["top/top", "disk", "v"])
        .write_on(day(1), "top/top/a", "")
        .write("disk/b", "");
    assert_eq!(sandbox.night("--delete disk"), ["disk/b.aegisx", "top/top/a.aegisx"]);
    sandbox.night("--delete");
    assert_eq!(sandbox.outputs(), ["disk/b.aegisx", "top/a.aegisx"]);
}

#[test]
fn a_mirror_loses_over_half_of_its_files_only_when_told_to() {
    let sandbox = with_files(50);
    fs::remove_dir_all(sandbox.path("top/sub")).unwrap();
    sandbox.failed_night("--delete", 1, "--max-delete 50");
    sandbox.failed_night("--delete --max-delete 49", 1, "over --max-delete");
    assert_eq!(sandbox.night("--delete --max-delete 50").len(), 50);
    assert_eq!(sandbox.outputs(), [".DS_Store.aegisx"]);
}

#[test]
fn new_files_do_not_hide_that_loss_but_a_rename_is_none() {
    let sandbox = with_files(10);
    fs::rename(sandbox.path("top/sub"), sandbox.path("top/renamed")).unwrap();
    assert_eq!(sandbox.night("--delete").len(), 20);
    fs::remove_dir_all(sandbox.path("top/renamed")).unwrap();
    (0..20).for_each(|it| _ = sandbox.write(&format!("top/new{it}"), ""));
    sandbox.aegisx(format!("{NIGHT} --delete")).run().exits(1).says("--max-delete 10");
    assert_eq!(sandbox.outputs().len(), 31);
}

#[test]
fn one_failure_spares_only_its_own_output() {
    let sandbox = after_first_night("");
    fs::remove_file(sandbox.path("top/sub/b")).unwrap();
    sandbox.write("top/c", "").write("v/c.aegisx", "a stranger");
    sandbox
        .aegisx(format!("{NIGHT} --delete"))
        .run()
        .exits(1)
        .says("does not look like an aegisx file");
    assert_eq!(sandbox.outputs(), ["a.aegisx", "c.aegisx"]);
}

#[test]
fn a_file_may_become_a_folder_and_a_folder_a_file() {
    let sandbox = after_first_night("");
    fs::remove_file(sandbox.path("top/a")).unwrap();
    fs::remove_dir_all(sandbox.path("top/sub")).unwrap();
    sandbox.folders(&["top/a", "top/a.aegisx"]).write("top/a/c", "").write("top/a.aegisx/d", "");
    sandbox.write("top/sub", "").night("--delete");
    assert_eq!(sandbox.outputs(), ["a.aegisx/d.aegisx", "a/c.aegisx", "sub.aegisx"]);
    ["top/a", "top/a.aegisx"].iter().for_each(|it| fs::remove_dir_all(sandbox.path(it)).unwrap());
    sandbox.write("top/a", "").night("--delete");
    assert_eq!(sandbox.outputs(), ["a.aegisx", "sub.aegisx"]);
    assert!(!sandbox.has("v/a") && !sandbox.has("v/sub"));
}

#[test]
fn a_damaged_record_is_made_anew_and_costs_no_file() {
    let sandbox = after_first_night("");
    sandbox.edit("v/.aegisx-mirror/record", "v/.aegisx-mirror/record", |bytes| bytes[70] ^= 1);
    fs::remove_file(sandbox.path("top/a")).unwrap();
    sandbox.aegisx(format!("{NIGHT} --delete")).run().exits(0).says("record: damaged");
    assert_eq!(sandbox.outputs(), BOTH);
    assert_eq!(sandbox.night("--delete --adopt"), ["a.aegisx"]);
}

#[test]
fn a_chance_likeness_makes_no_file_the_mirrors() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top", "v"]);
    (0..8).for_each(|it| _ = sandbox.write_on(day(it), &format!("top/{it}"), "data"));
    sandbox.aegisx("encrypt -k other --preserve top/0 -o v/0.aegisx").ok();
    sandbox.aegisx("encrypt -k other top/1 -o v/1.aegisx").ok();
    sandbox.aegisx(NIGHT).run().exits(1).says("this mirror did not write it");
    sandbox.aegisx("verify -k other v/0.aegisx v/1.aegisx").ok();
}

#[test]
fn named_and_listed_files_belong_to_their_folder() {
    let sandbox = after_first_night("");
    sandbox.folders(&["second"]).write("second/a", "another").write("top/a", "new");
    let update = |name| sandbox.aegisx(format!("encrypt -k key --update {name} --output-dir v"));
    update("second/a").refuses(1, "this mirror did not write it");
    update("top/a").ok();
    assert_eq!(sandbox.night("--delete"), NOTHING);
    assert_eq!(sandbox.decrypt("-k key", "v/a.aegisx"), b"new");
}

#[test]
fn beside_its_input_too_an_output_replaces_only_an_earlier_one() {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top"]).write_on(day(1), "top/a", "the only copy").write("top/b", "");
    sandbox.aegisx("encrypt -k key --rm top/a").ok();
    let update = || sandbox.aegisx("encrypt -q -k key --update --recursive top");
    for contents in ["1", "22"] {
        sandbox.write_on(day(2), "top/a", "a new file").write("top/b", contents);
        update().run().exits(1).says("this mirror did not write it");
        assert_eq!(sandbox.decrypt("-k key", "top/b.aegisx"), contents.as_bytes());
    }
    assert_eq!(sandbox.decrypt("-k key", "top/a.aegisx"), b"the only copy");
}

#[test]
fn a_mirror_inside_another_is_left_alone() {
    let sandbox = after_first_night("");
    sandbox.folders(&["second"]).write("second/c", "");
    sandbox.aegisx("encrypt -k key --update --recursive second --output-dir v/inner").ok();
    assert_eq!(sandbox.night("--delete"), NOTHING);
    assert_eq!(sandbox.night("--delete --adopt"), NOTHING);
}

#[test]
fn a_second_source_has_the_first_ones_old_outputs_named() {
    let sandbox = after_first_night("");
    sandbox.folders(&["second"]).write("second/c", "");
    sandbox
        .aegisx(format!("{NIGHT} --delete second"))
        .run()
        .exits(1)
        .says("left from a run with one folder");
    fs::remove_file(sandbox.path("v/a.aegisx")).unwrap();
    fs::remove_dir_all(sandbox.path("v/sub")).unwrap();
    assert_eq!(sandbox.night("--delete second"), NOTHING);
}

#[test]
fn a_folder_that_another_programs_file_keeps_does_not_spoil_a_restore() {
    let sandbox = after_first_night("");
    fs::remove_dir_all(sandbox.path("top/sub")).unwrap();
    sandbox.write("v/sub/.DS_Store", "").write("top/sub", "a file").night("--delete");
    sandbox.aegisx("decrypt -k key --recursive v --output-dir back").ok();
    assert_eq!(sandbox.read("back/sub"), b"a file");
}
