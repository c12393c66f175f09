//! The second night: `--update`, `--delete`, `--preserve` and `--dry-run`.

mod ownership;
mod state;

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes};
use std::time::{Duration, SystemTime};

use super::run::*;

const NIGHT: &str = "encrypt -q -k key --update --recursive top --output-dir v";

/// Even seconds, which every file system keeps.
fn day(number: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + 86_400 * number)
}

impl Sandbox {
    fn write_on(&self, time: SystemTime, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let _ = fs::remove_file(self.path(name));
        let mut file = File::create(self.path(name)).unwrap();
        std::io::Write::write_all(&mut file, contents.as_ref()).unwrap();
        file.set_times(FileTimes::new().set_modified(time).set_accessed(time)).unwrap();
        self
    }

    fn time(&self, name: &str) -> SystemTime {
        self.path(name).metadata().unwrap().modified().unwrap()
    }

    fn vault(&self) -> BTreeMap<String, Vec<u8>> {
        self.outputs().into_iter().map(|it| (it.clone(), self.read(&format!("v/{it}")))).collect()
    }

    /// The files in the vault, but for the mirror's record and lock.
    fn outputs(&self) -> Vec<String> {
        self.tree("v").into_iter().filter(|it| !it.starts_with(".aegisx-mirror/")).collect()
    }

    /// Runs a night, and returns the files in the vault that it wrote or removed.
    #[track_caller]
    fn night(&self, flags: &str) -> Vec<String> {
        let before = self.vault();
        self.aegisx(format!("{NIGHT} {flags}")).ok();
        let after = self.vault();
        let all: BTreeMap<_, _> = before.iter().chain(&after).collect();
        all.into_keys().filter(|&it| before.get(it) != after.get(it)).cloned().collect()
    }

    #[track_caller]
    fn failed_night(&self, flags: &str, code: i32, message: &str) {
        let before = self.vault();
        self.aegisx(format!("{NIGHT} {flags}")).refuses(code, message);
        assert!(self.vault() == before);
    }
}

const NOTHING: [&str; 0] = [];
const BOTH: [&str; 2] = ["a.aegisx", "sub/b.aegisx"];

fn after_first_night(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.folders(&["top/sub", "v"]).write_on(day(1), "top/a", "one");
    // No coarse file system keeps this time as it is.
    sandbox.write_on(day(1) + Duration::from_nanos(1_234_567_891), "top/sub/b", "two");
    sandbox.night(flags);
    sandbox
}

#[test]
fn only_what_has_changed_is_written() {
    let sandbox = after_first_night("");
    assert_eq!(sandbox.night(""), NOTHING);
    sandbox.aegisx(NIGHT.replace("-q", "")).run().exits(0).says("2 files up to date");
    for (time, contents) in [(2, "ONE"), (2, "longer"), (0, "older!")] {
        assert_eq!(sandbox.write_on(day(time), "top/a", contents).night(""), ["a.aegisx"]);
        assert_eq!(sandbox.decrypt("-k key", "v/a.aegisx"), contents.as_bytes());
        assert_eq!(sandbox.time("v/a.aegisx"), day(time));
    }
    sandbox.aegisx("decrypt -q -k key --preserve --recursive v --output-dir back").ok();
    assert_eq!(sandbox.time("back/a"), day(0));
}

#[test]
fn a_write_just_after_a_run_is_seen_by_the_next() {
    let sandbox = after_first_night("");
    for contents in ["1", "2"] {
        assert_eq!(sandbox.write("top/new", contents).night(""), ["new.aegisx"]);
    }
    assert_eq!(sandbox.night(""), NOTHING);
}

#[test]
fn other_flags_make_an_output_out_of_date() {
    let sandbox = after_first_night("");
    for flags in
        ["--pad", "--pad --armor", "--armor", "--segment-size 4K", "-c 128x2", "-c 128x4", ""]
    {
        assert_eq!(sandbox.night(flags), BOTH, "{flags}");
        assert_eq!(sandbox.night(flags), NOTHING, "{flags}");
    }
}

#[test]
fn an_incomplete_output_is_replaced_and_a_stranger_is_not() {
    for flags in ["", "--pad", "--armor"] {
        let sandbox = after_first_night(flags);
        let whole = sandbox.read("v/a.aegisx");
        for len in [0, 50, whole.len() - 40] {
            sandbox.write_on(day(1), "v/a.aegisx", &whole[..len]);
            assert_eq!(sandbox.night(flags), ["a.aegisx"], "{flags} cut to {len}");
        }
        sandbox.write_on(day(1), "v/a.aegisx", "someone's notes");
        sandbox.failed_night(flags, 1, "already exists, and does not look like an aegisx file");
        assert_eq!(sandbox.night(&format!("{flags} -f")), ["a.aegisx"]);
    }
}

#[test]
fn parity_is_made_kept_and_deleted_with_its_file() {
    let sandbox = after_first_night("");
    if sandbox.aegisx("encrypt -k key --parity 5 key -o probe").run().code() != 0 {
        return assert!(std::env::var_os("AEGISX_TEST_DISK").is_some(), "only some mounts cannot");
    }
    let pair = ["a.aegisx", "a.aegisx.parity"];
    assert_eq!(sandbox.night("--parity 5").len(), 4);
    assert_eq!(sandbox.night("--parity 5 --delete"), NOTHING);
    // A kill between the two renames leaves the older parity.
    let older = sandbox.read("v/a.aegisx.parity");
    assert_eq!(sandbox.write_on(day(2), "top/a", "new").night(""), pair);
    assert_eq!(sandbox.write_on(day(2), "v/a.aegisx.parity", older).night("--parity 5"), pair);
    let cut = &sandbox.read("v/a.aegisx.parity")[..400];
    assert_eq!(sandbox.write_on(day(2), "v/a.aegisx.parity", cut).night("--parity 5"), pair);
    sandbox.aegisx("verify --no-key --recursive v").ok();

    sandbox.write("v/a.aegisx.sig", "gpg's");
    fs::remove_file(sandbox.path("top/a")).unwrap();
    assert_eq!(sandbox.night("--delete"), pair);
}

#[test]
fn delete_does_nothing_in_doubt() {
    let sandbox = after_first_night("");
    ["top/a", "top/sub/b"].iter().for_each(|name| fs::remove_file(sandbox.path(name)).unwrap());
    sandbox.failed_night("--delete", 1, "top: has no files, so nothing was deleted");
    sandbox.failed_night("--delete --rm", 2, "cannot be used with");
    sandbox.failed_night("--delete --files-from key", 2, "cannot be used with");
    sandbox.failed_night("--delete ./top", 2, "a name of its own");

    let delete = "encrypt -k key --update --recursive --delete";
    for rest in ["v --output-dir v", "v/sub --output-dir v", "v top --output-dir ."] {
        sandbox.aegisx(format!("{delete} {rest}")).refuses(2, "does not hold");
    }
    sandbox.aegisx(format!("{delete} top")).refuses(2, "--output-dir");
    assert!(sandbox.has("v/sub/b.aegisx"));
}

#[test]
#[cfg(feature = "zstd")]
fn a_glob_meets_the_name_that_this_restore_would_give() {
    let sandbox = after_first_night("-z --exclude *.zst");
    for (flags, folder, names) in [
        ("-z --exclude *.zst", "1", &["a", "sub/b"][..]),
        ("-z --exclude a", "2", &["sub/b"]),
        ("--exclude a", "3", &["a.zst", "sub/b.zst"]),
    ] {
        sandbox.aegisx(format!("decrypt -k key {flags} --recursive v --output-dir {folder}")).ok();
        assert_eq!(sandbox.tree(folder), names);
    }
    // It may as well be an earlier night's output of `a.zst`.
    fs::remove_file(sandbox.path("top/a")).unwrap();
    let night = format!("{} -z --delete --exclude *.zst", NIGHT.replace(" -q", ""));
    sandbox.aegisx(night).run().exits(0).says("kept 1 file");
}

#[test]
fn a_night_that_selects_nothing_says_so() {
    let ran = after_first_night("").aegisx(format!("{NIGHT} --exclude top/*")).run();
    ran.exits(0).says("warning: found no file to encrypt");
}

#[test]
#[cfg(feature = "zstd")]
fn compressed_outputs_are_skipped_replaced_and_deleted() {
    let sandbox = after_first_night("");
    let compressed = ["a.zst.aegisx", "sub/b.zst.aegisx"];
    assert_eq!(sandbox.night("-z"), compressed);
    assert_eq!(sandbox.night("-z"), NOTHING);
    sandbox.night("-z --delete");
    assert_eq!(sandbox.outputs(), compressed);
    assert_eq!(sandbox.night("-z --delete"), NOTHING);

    fs::remove_file(sandbox.path("top/sub/b")).unwrap();
    assert_eq!(sandbox.night("-z --delete --exclude b"), NOTHING);
    sandbox.write_on(day(2), "top/a", vec![0; 100_000]);
    assert_eq!(sandbox.night("-z --pad --delete"), compressed);
    assert_eq!(sandbox.night("-z --pad --delete"), NOTHING);
    sandbox.aegisx("decrypt -q -k key -z --sparse --preserve --recursive v --output-dir back").ok();
    assert!(sandbox.read("back/a") == [0; 100_000] && sandbox.time("back/a") == day(2));
    assert_eq!(sandbox.night("--delete"), ["a.aegisx", "a.zst.aegisx"]);
}

#[test]
#[cfg(feature = "zstd")]
fn a_file_is_not_taken_for_the_compressed_form_of_its_namesake() {
    let sandbox = after_first_night("--pad");
    sandbox.write_on(day(1), "top/a.zst", "other").night("--pad");
    for (number, z) in ["-z", ""].into_iter().enumerate() {
        sandbox.night(&format!("--pad --delete {z}"));
        assert_eq!(sandbox.night(&format!("--pad --delete {z}")), NOTHING);
        sandbox.aegisx(format!("decrypt -k key {z} --recursive v --output-dir {number}")).ok();
        let restored = ["a", "a.zst"].map(|name| sandbox.read(&format!("{number}/{name}")));
        assert_eq!(restored, [&b"one"[..], b"other"]);
    }
}

#[test]
fn a_new_spelling_of_a_name_keeps_its_backup() {
    let sandbox = after_first_night("");
    for (old, new) in [("top/a", "top/A"), ("top/sub", "top/SUB")] {
        fs::rename(sandbox.path(old), sandbox.path("between")).unwrap();
        fs::rename(sandbox.path("between"), sandbox.path(new)).unwrap();
    }
    // On a cloud mount, the old spellings stay with a warning.
    sandbox.aegisx(format!("{NIGHT} --delete")).run().exits(0);
    assert_eq!(sandbox.decrypt("-k key", "v/A.aegisx"), b"one");
    assert_eq!(sandbox.decrypt("-k key", "v/SUB/b.aegisx"), b"two");
}

#[test]
fn two_inputs_never_pass_for_one_output() {
    let sandbox = after_first_night("");
    for time in [1, 2] {
        sandbox.write_on(day(time), "a", "uno");
        sandbox.aegisx("encrypt -k key --update top/a a --output-dir v").refuses(1, "would share");
        assert_eq!(sandbox.decrypt("-k key", "v/a.aegisx"), b"one");
    }
}

#[test]
fn in_place_and_with_a_named_output() {
    let sandbox = after_first_night("");
    for arguments in ["--recursive top", "top/a -o named"] {
        let night = || sandbox.aegisx(format!("encrypt -k key --update {arguments}"));
        night().ok();
        assert_eq!(night().run().exits(0).says("up to date").stderr.lines().count(), 1);
    }
    assert_eq!(sandbox.tree("top"), ["a", "a.aegisx", "sub/b", "sub/b.aegisx"]);
    sandbox.aegisx("encrypt -k key --update -o x").pipe("data").refuses(2, "stdin is none");
    sandbox.aegisx("encrypt -k key --update key -o -").refuses(2, "a regular file");
    sandbox.aegisx("encrypt -k key --preserve -o x").pipe("data").refuses(2, "no time to preserve");
}

#[test]
fn a_rekey_keeps_the_times_of_a_mirror_and_of_nothing_else() {
    let sandbox = after_first_night("");
    sandbox.write_on(day(1), "top/large", data(LARGE)).night("");
    sandbox.aegisx("encrypt -k key --preserve top/a -o v/own.aegisx").ok();
    let names = ["v/a.aegisx", "v/large.aegisx", "v/sub/b.aegisx", "v/sub"];
    let times = names.map(|name| sandbox.time(name));
    let rekey = sandbox.aegisx("rekey -k key --add --new-key other --recursive v");
    rekey.run().exits(0).says("--checksum");
    assert_eq!(names.map(|name| sandbox.time(name)), times);
    assert!(sandbox.time("v/own.aegisx") > day(1));
    assert_eq!(sandbox.night(""), NOTHING);
    assert_eq!(sandbox.decrypt("-k other", "v/a.aegisx"), b"one");
    let id = super::rekey::slot_id(&sandbox, "v/a.aegisx", 1);
    sandbox.aegisx(format!("rekey -q -k other --remove-slot {id} v/a.aegisx")).run().exits(0);
    assert_eq!(sandbox.night(""), ["a.aegisx"]);
}

#[test]
fn so_does_a_repair() {
    let sandbox = after_first_night("");
    sandbox.write_on(day(1), "top/a", data(100_000)).night("");
    sandbox.aegisx("protect v/a.aegisx").ok();
    let whole = sandbox.read("v/a.aegisx");
    let mut rotten = whole.clone();
    rotten[5000] ^= 1;
    sandbox.write_on(day(1), "v/a.aegisx", rotten);
    for (flags, name) in [("--preserve -o copy", "copy"), ("", "v/a.aegisx")] {
        sandbox.aegisx(format!("repair -q v/a.aegisx {flags}")).run().exits(0);
        assert!(sandbox.read(name) == whole && sandbox.time(name) == day(1), "{name}");
    }
    assert_eq!(sandbox.night(""), NOTHING);
}

#[test]
fn a_dry_run_changes_nothing_and_asks_nothing() {
    let sandbox = Sandbox::with_file(10);
    sandbox.folders(&["top"]).write("top/a", "one");
    let before = sandbox.snapshot();
    for (arguments, expected) in [
        (
            "encrypt --rm --recursive top --output-dir v",
            "encrypt top/a -> v/a.aegisx\nremove top/a\n",
        ),
        ("decrypt -f f.aegisx", "decrypt f.aegisx -> f\n"),
        ("encrypt -o x --from-command -- missing", "encrypt missing -> x\n"),
    ] {
        let arguments = arguments.replacen(' ', " --dry-run ", 1);
        assert_eq!(sandbox.aegisx(arguments).ok().text(), native(expected));
    }
    sandbox.aegisx("encrypt --dry-run f key").refuses(1, "already exists\nhint: --update");
    sandbox.aegisx("encrypt --dry-run --rm f -o -").refuses(2, "a regular file");
    sandbox.aegisx("encrypt --dry-run f -o missing/x").refuses(1, "missing");
    assert!(sandbox.snapshot() == before && sandbox.tree("top") == ["a"]);
}

#[test]
fn errors_of_one_kind_are_summed_up_but_damage_is_named() {
    let sandbox = Sandbox::with_file(10);
    let encrypted = sandbox.folders(&["v"]).read("f.aegisx");
    for number in 0..8 {
        sandbox.write(&format!("v/{number}.aegisx"), &encrypted);
        sandbox.write(&format!("v/cut{number}.aegisx"), &encrypted[..50]);
    }
    let verify =
        |flags| sandbox.aegisx(format!("verify -k other --recursive v {flags}")).run().exits(3);
    let ran = verify("--json").says("4.aegisx").says("cut7.aegisx").says("3 more files: ");
    let ran = ran.never_says(&native("v/5.aegisx")).says("16 of 16 files failed");
    let code = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["exit_code"].clone();
    assert_eq!(ran.text().lines().map(code).collect::<Vec<_>>(), [[3; 8], [4; 8]].concat());
    verify("-v").says(&native("v/7.aegisx")).never_says("more files");
    assert_eq!(sandbox.aegisx("verify -k key --json f.aegisx").ok().json()["exit_code"], 0);
}

#[test]
fn sparse_gives_the_same_bytes_wherever_they_go() {
    let sandbox = Sandbox::new();
    let plain = [vec![0; 5000], data(3), vec![0; 200_000], data(70_000), vec![0; 9000]].concat();
    sandbox.write("f", &plain).aegisx("encrypt -k key --pad f").ok();
    for (flags, start) in [("", 0), ("--offset 1234", 1234), ("--salvage", 0), ("--io direct", 0)] {
        sandbox.aegisx(format!("decrypt -k key --sparse f.aegisx -f -o out {flags}")).ok();
        assert!(sandbox.read("out") == plain[start..], "{flags}");
    }
    assert!(sandbox.decrypt("-k key --sparse", "f.aegisx") == plain);
}
