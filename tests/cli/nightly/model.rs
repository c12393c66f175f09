//! Hundreds of nights with random changes and mishaps. After each one that exits 0, a restore must
//! equal the source.
//!
//! `AEGISX_TEST_SEED` picks other nights.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::sandbox::*;

const NIGHTS: usize = 150;
const NAMES: [&[u8]; 9] =
    [b"a", b"A", b"b", b"a.zst", b"b.aegisx", b"-x y", b"new\nline", b"\xe0\xe1", b"\xe0\xe2"];

struct Model {
    sandbox: Sandbox,
    random: blake3::OutputReader,
    key: &'static str,
    flags: &'static str,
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

    /// What is under `folder` and has a type that `is_wanted`, with the folder itself.
    fn all(&self, folder: &str, is_wanted: fn(&fs::FileType) -> bool) -> Vec<PathBuf> {
        let entries =
            WalkDir::new(self.sandbox.path(folder)).sort_by_file_name().into_iter().flatten();
        entries.filter(|it| is_wanted(&it.file_type())).map(|it| it.into_path()).collect()
    }

    /// A path in the source, which may be taken already.
    fn place(&mut self) -> PathBuf {
        let mut folders = self.all("top", fs::FileType::is_dir);
        folders.retain(|it| it.strip_prefix(self.sandbox.path("top")).unwrap().iter().count() < 3);
        self.pick(&folders).join(OsStr::from_bytes(self.pick(&NAMES)))
    }

    /// Few sizes and few times, so that neither tells two versions apart.
    fn write(&mut self, path: &Path) {
        let mut contents = vec![0; self.pick(&[0, 4, 4, 4, 70_000])];
        self.random.fill(&mut contents);
        fs::write(path, contents).unwrap();
        let time = SystemTime::UNIX_EPOCH
            + Duration::from_secs(self.pick(&[1_700_000_000, 1_700_000_100]));
        File::open(path).unwrap().set_modified(time).unwrap();
    }

    fn change_source(&mut self) {
        let (path, other) = (self.place(), self.place());
        let files = self.all("top", fs::FileType::is_file);
        let (file, second_file) = (self.pick(&files), self.pick(&files));
        let action = self.below(12);
        if action < 7 {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        match action {
            0..=2 => self.write(&path),
            3 | 4 => fs::create_dir(path).unwrap(),
            5 => std::os::unix::fs::symlink(other, path).unwrap(),
            6 => {}
            7 | 8 => self.write(&file),
            9 => _ = fs::rename(path, other),
            _ if file == second_file => {}
            _ => swap(&file, &second_file),
        }
        // The output of a file `b` cannot have the name of the folder `b.aegisx`.
        for folder in
            self.all("top", fs::FileType::is_dir).iter().filter(|it| it.ends_with("b.aegisx"))
        {
            let _ = fs::remove_file(folder.with_file_name("b"));
        }
    }

    fn have_mishap(&mut self) {
        let (state, saved) = (self.sandbox.state(), self.sandbox.path("saved"));
        match self.below(40) {
            0 => _ = fs::remove_dir_all(state),
            1 | 2 => _ = self.sandbox.run("rm -rf saved; cp -a $AEGISX_STATE_DIR saved"),
            3 | 4 if saved.exists() => {
                _ = self.sandbox.ok("rm -rf $AEGISX_STATE_DIR; cp -a saved $AEGISX_STATE_DIR")
            }
            5..=8 => swap(&self.sandbox.path("v"), &self.sandbox.path("second-disk")),
            9 | 10 => {
                let mut outputs = self.all("v", fs::FileType::is_file);
                outputs.retain(|it| !it.parent().unwrap().ends_with(".aegisx-mirror"));
                outputs.push(self.sandbox.path("nothing"));
                let _ = fs::remove_file(self.pick(&outputs));
            }
            11 => self.key = self.pick(&["alice", "bob"]),
            12 | 13 => {
                self.flags = self.pick(&[
                    "",
                    "--pad",
                    "--parity 5",
                    if cfg!(feature = "zstd") { "-z" } else { "" },
                ])
            }
            _ => {}
        }
    }

    /// Says whether the night exited 0. It must, unless it is killed.
    fn night(&mut self) -> bool {
        let Self { key, flags, .. } = *self;
        let mut night = format!(
            "aegisx encrypt -R {key}.pub {flags} --update --delete --recursive top --output-dir v"
        );
        let fault =
            format!("{} {} kill", self.pick(&["store", "rename", "unlink"]), 1 + self.below(6));
        let fault = if self.below(4) == 0 { self.sandbox.faulty(&fault) } else { String::new() };
        loop {
            let ran = self.sandbox.run(&format!("{fault} {night}"));
            // Only the guards may stop a night, and it then goes on as their hints say.
            let advice = [("has vanished", " -f"), ("--max-delete", " --max-delete 999")];
            let advice = advice
                .iter()
                .find(|(said, flag)| ran.stderr.contains(said) && !night.contains(flag));
            match (ran.code(), advice) {
                (0, _) => return true,
                (137, _) => return false,
                (1, Some((_, flag))) => night += flag,
                _ => panic!("{night}\n{}", ran.stderr),
            }
        }
    }

    fn check_restore(&self, night: usize) {
        let (key, z) = (self.key, if self.flags == "-z" { "-z" } else { "" });
        let restore = format!(
            "rm -rf back; aegisx decrypt -q -k {key} {z} --no-sync --recursive v --output-dir back"
        );
        self.sandbox.ok(&format!("{restore} # night {night}"));
        let [source, restored] = ["top", "back"].map(|folder| {
            let paths = self.all(folder, |kind| !kind.is_symlink()).into_iter();
            let name =
                |path: &Path| path.strip_prefix(self.sandbox.path(folder)).unwrap().to_owned();
            BTreeMap::from_iter(
                paths.map(|path| (name(&path), fs::read(&path).ok().map(|it| blake3::hash(&it)))),
            )
        });
        let differs = |name: &&PathBuf| source.get(*name) != restored.get(*name);
        let differences = Vec::from_iter(source.keys().chain(restored.keys()).filter(differs));
        assert!(differences.is_empty(), "night {night}: {differences:?}");
    }
}

fn swap(one: &Path, other: &Path) {
    let between = one.with_file_name("between");
    for (from, to) in [(one, &*between), (other, one), (&between, other)] {
        fs::rename(from, to).unwrap();
    }
}

fn run_nights(seed: &str) {
    let seed = seed.to_owned() + &std::env::var("AEGISX_TEST_SEED").unwrap_or_default();
    let random = blake3::Hasher::new().update(seed.as_bytes()).finalize_xof();
    let mut model = Model { sandbox: Sandbox::new(), random, key: "alice", flags: "" };
    model.sandbox.ok("mkdir top v second-disk; echo >top/always
        for key in alice bob; do aegisx keygen -q --type x25519 -o $key >/dev/null; aegisx keygen -y $key >$key.pub; done");
    let mut finished = 0;
    for night in 0..NIGHTS {
        (0..model.below(6)).for_each(|_| model.change_source());
        model.have_mishap();
        if model.night() {
            model.check_restore(night);
            finished += 1;
        }
    }
    assert!((NIGHTS / 2..NIGHTS).contains(&finished), "{finished} nights finished");
}

#[test]
fn a_restore_equals_the_source() {
    run_nights("one");
}

#[test]
fn and_so_it_does_with_another_seed() {
    run_nights("two");
}
