//! Hundreds of nights with random changes and mishaps. Every night that is still kept must restore
//! exactly, and `--keep` must keep what it promises.
//!
//! `AEGISX_TEST_SEED` picks other nights.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::sandbox::*;

const NIGHTS: usize = 120;
const NAMES: [&[u8]; 7] = [b"a", b"a.b", b"b", b"c", b"-x y", b"new\nline", b"\xe0\xe1"];
const KEYS: &str = "-k alice -k bob";

/// All that a restore must bring back, by name.
type Tree = BTreeMap<PathBuf, String>;

fn describe(top: &Path) -> Tree {
    let mut first_names = HashMap::new();
    let entries = WalkDir::new(top).sort_by_file_name().into_iter().map(Result::unwrap);
    let describe = |entry: walkdir::DirEntry| {
        let (path, it) = (entry.path(), entry.metadata().unwrap());
        let name = path.strip_prefix(top).unwrap().to_owned();
        let contents = it
            .is_file()
            .then(|| (blake3::hash(&fs::read(path).unwrap()), it.blocks() * 1024 < it.len()));
        let (target, note) =
            (fs::read_link(path).ok(), xattr::get(path, "user.note").ok().flatten());
        let first_name = first_names.entry(it.ino()).or_insert(name.clone());
        let facts = (it.mode(), it.mtime(), it.mtime_nsec(), contents, target, note, first_name);
        let facts = format!("{facts:?}");
        (name, facts)
    };
    entries.map(describe).collect()
}

struct Model {
    sandbox: Sandbox,
    random: blake3::OutputReader,
    keep: &'static str,
    key: &'static str,
    flags: &'static str,
    day: i64,
    /// The nights that the backup has, by their files: the day, whether it is complete, and the tree.
    nights: BTreeMap<String, (i64, bool, Tree)>,
    /// How many nights of each kind there have been, to show that the model gets to all of them.
    seen: BTreeMap<&'static str, usize>,
}

impl Model {
    fn below(&mut self, limit: usize) -> usize {
        let mut bytes = [0; 4];
        self.random.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % limit
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn any(&mut self, is_wanted: fn(&walkdir::DirEntry) -> bool) -> PathBuf {
        let entries =
            WalkDir::new(self.sandbox.path("d")).sort_by_file_name().into_iter().flatten();
        self.pick(&Vec::from_iter(entries.filter(is_wanted).map(|it| it.into_path())))
    }

    /// A path in the source, which may be taken already.
    fn place(&mut self) -> PathBuf {
        self.any(|it| it.file_type().is_dir() && it.depth() < 3)
            .join(OsStr::from_bytes(self.pick(&NAMES)))
    }

    /// Few sizes and few times, so that neither tells two versions apart.
    fn write(&mut self, path: &Path) {
        let mut contents = vec![0; self.pick(&[0, 4, 4, 4, 4, 4, 4, 20_000])];
        self.random.fill(&mut contents);
        let file = File::create(path).unwrap();
        file.write_all_at(&contents, self.pick(&[0, 0, 0, 300_000])).unwrap();
        let time = Duration::new(1_700_000_000, self.pick(&[0, 1]));
        file.set_modified(SystemTime::UNIX_EPOCH + time).unwrap();
    }

    fn change_source(&mut self) {
        let (path, other) = (self.place(), self.place());
        let file = self.any(|it| it.file_type().is_file());
        let either = self.any(|it| !it.file_type().is_symlink());
        let action = self.below(15);
        if action < 8 {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        match action {
            0..=2 => self.write(&path),
            3 | 4 => fs::create_dir(path).unwrap(),
            5 => std::os::unix::fs::symlink(other, path).unwrap(),
            6 => _ = fs::hard_link(file, path),
            8..=10 if !file.ends_with("ballast") => self.write(&file),
            11 | 12 => _ = fs::rename(path, other),
            13 => fs::set_permissions(either, Permissions::from_mode(self.pick(&[0o700, 0o751])))
                .unwrap(),
            // Not every file system has these.
            14 => _ = xattr::set(either, "user.note", &[self.pick(b"xy")]),
            _ => {}
        }
    }

    fn have_mishap(&mut self) {
        let run = |script: &str| _ = self.sandbox.run(script);
        let rekey = |flags| {
            format!("aegisx rekey {KEYS} {flags} --new-key alice --new-key bob --recursive v")
        };
        let mut choice = [0];
        self.random.fill(&mut choice);
        match choice[0] % 50 {
            0 => run("rm -rf $AEGISX_STATE_DIR"),
            1 | 2 => run("rm -rf saved; cp -a $AEGISX_STATE_DIR saved"),
            3 => run("cp -a saved/. $AEGISX_STATE_DIR"),
            4 => _ = self.sandbox.run(&rekey("--add")).exits(0),
            5 => _ = self.sandbox.run(&rekey("--reencrypt")).exits(0),
            6 => self.key = self.pick(&["alice", "bob"]),
            7 | 8 => {
                self.flags = self.pick(&[
                    "",
                    "--pad",
                    "--parity 5",
                    if cfg!(feature = "zstd") { "-z" } else { "" },
                ])
            }
            9 => self.day += 400,
            10 => self.day -= self.pick(&[3, 400]),
            _ => {}
        }
    }

    fn night(&mut self) {
        let (call, number) =
            (self.pick(&["store", "store", "rename", "unlink"]), 1 + self.below(8));
        let (kind, fault, more) = match self.below(16) {
            0..=2 => {
                ("killed", format!("{call} {number} {}", self.pick(&["kill", "kill-after"])), "")
            }
            3 => ("full disk", format!("store {number} fail"), ""),
            4 => ("overlap", format!("store {} run", 1 + number % 2), ""),
            5 => ("incomplete", "none 1 fail".into(), "missing"),
            _ => ("plain", "none 1 fail".into(), ""),
        };
        self.day += self.pick(&[0, 1, 1]);
        let Self { key, flags, keep, day, .. } = *self;
        let night = format!("backup -R {key}.pub {flags} d {more} --to v --keep {keep}");
        let ran = self.sandbox.run(&format!(
            "{} export FAULT_CLOCK={} FAULT_COMMAND='$AEGISX_BINARY {night}'; aegisx {night}",
            self.sandbox.faulty(&fault),
            day * super::DAY
        ));
        let kind = if more.is_empty() && !self.sandbox.struck() { "plain" } else { kind };
        *self.seen.entry(kind).or_default() += 1;
        let must_store = !matches!(kind, "killed" | "full disk") || ran.code() == 0;
        match kind {
            "killed" => ran.exits(137),
            "full disk" => ran,
            "overlap" => ran.exits(0).says("another run"),
            _ => ran.exits(i32::from(kind == "incomplete")),
        };

        let history = self.sandbox.history("v");
        let files =
            Vec::from_iter(history.iter().map(|it| it["file"].as_str().unwrap().to_owned()));
        let last_before = self.last_complete_day();
        let has_new = !self.nights.contains_key(files.last().unwrap());
        assert!(has_new || !must_store, "{kind}: no night was stored");
        if has_new {
            let tree = describe(&self.sandbox.path("d"));
            self.nights.insert(files.last().unwrap().clone(), (day, more.is_empty(), tree));
            let is_full = history.last().unwrap()["full"] == true;
            *self.seen.entry(if is_full { "full" } else { "incremental" }).or_default() += 1;
            self.check_restore(files.last().unwrap());
        }
        self.check_retention(&files, last_before);
    }

    fn last_complete_day(&self) -> i64 {
        self.nights.values().rfind(|night| night.1).map_or(0, |night| night.0)
    }

    /// A run judges by the last complete night, both before it has stored its own and after.
    fn check_retention(&mut self, files: &[String], last_before: i64) {
        let last_day = self.last_complete_day().max(last_before);
        let complete = self.nights.iter().rev().filter(|(_, night)| night.1);
        for (newer, (file, (day, ..))) in complete.enumerate() {
            let is_promised =
                newer == 0 || if self.keep == "5" { newer < 5 } else { *day > last_day - 6 };
            assert!(files.contains(file) || !is_promised, "{file} was removed");
        }
        let before = self.nights.len();
        self.nights.retain(|file, _| files.contains(file));
        *self.seen.entry("removed").or_default() += before - self.nights.len();
        assert!(self.nights.keys().eq(files));
    }

    fn check_restore(&self, file: &str) {
        let (_, is_complete, tree) = &self.nights[file];
        let number = &file.rsplit_once('/').unwrap().1[..6];
        let _ = fs::remove_dir_all(self.sandbox.path("back"));
        let restore =
            self.sandbox.aegisx(format!("restore {KEYS} v --at {number} --no-sync -C back"));
        restore.run().exits(i32::from(!is_complete));
        assert_eq!(describe(&self.sandbox.path("back/d")), *tree, "{file}");
    }
}

fn run_nights(keep: &'static str) {
    let seed = keep.to_owned() + &std::env::var("AEGISX_TEST_SEED").unwrap_or_default();
    let random = blake3::Hasher::new().update(seed.as_bytes()).finalize_xof();
    let (sandbox, nights, seen) = (Sandbox::new(), BTreeMap::new(), BTreeMap::new());
    sandbox.ok("mkdir d; head -c 99K /dev/urandom >d/ballast
        for key in alice bob; do aegisx keygen -q --type x25519 -o $key >/dev/null; aegisx keygen -y $key >$key.pub; done
        aegisx backup -q -R alice.pub d --to v");
    let mut model = Model { sandbox, random, keep, key: "alice", flags: "", day: 0, nights, seen };
    let first = model.sandbox.history("v")[0]["file"].as_str().unwrap().to_owned();
    model.nights.insert(first, (0, true, describe(&model.sandbox.path("d"))));
    for night in 1..=NIGHTS {
        (0..model.below(7)).for_each(|_| model.change_source());
        model.have_mishap();
        model.night();
        if night % 10 == 0 {
            model.nights.keys().for_each(|file| model.check_restore(file));
            model.sandbox.aegisx(format!("verify {KEYS} v")).run().never_says("hurts");
        }
    }
    let seen = &model.seen;
    assert!(
        seen.len() == 8 && seen["incremental"] > NIGHTS / 3 && seen["removed"] > NIGHTS / 3,
        "{seen:?}"
    );
}

#[test]
fn each_of_the_last_five_nights_restores_exactly() {
    run_nights("5");
}

#[test]
fn each_night_of_the_last_six_days_restores_exactly() {
    run_nights("6d");
}

#[test]
fn a_night_can_be_killed_or_run_out_of_room_at_every_write_and_sync() {
    let sandbox = Sandbox::with_source();
    sandbox.back_up("", "--parity 5");
    sandbox.ok("cp -a d first; echo new >d/a; mv v start; cp -a $AEGISX_STATE_DIR state");
    let backup = "aegisx backup -q -k key d --to v --parity 5";
    let script = format!("rm -rf v; cp -a start v; cp -a state/. $AEGISX_STATE_DIR; {backup}");
    for action in ["kill", "fail"] {
        sandbox.at_every("store", action, &script, |_| {
            sandbox.ok(&format!(
                "{backup}; aegisx verify -k key v; aegisx diff -k key v
                aegisx restore -k key v --at 1 -O d/a | cmp - first/a"
            ));
        });
    }
}
