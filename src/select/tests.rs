//! The rules of planning, on a real folder and with no terminal.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::report::recorder::Recorder;

struct Fixture(TempDir);

impl Fixture {
    fn with(files: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        for path in files.iter().map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "data").unwrap();
        }
        Self(folder)
    }

    /// Each job of a recursive run into the folder `out`, as its output or as the word "refused".
    fn plan(&self, direction: Direction, names: &[&str], excludes: &[&str]) -> Vec<String> {
        let top = self.0.path();
        let mut selection = Selection::new(names.iter().map(|name| top.join(name)).collect(), None);
        selection.is_recursive = true;
        selection.filter.globs = excludes.iter().map(|glob| glob.parse().unwrap()).collect();
        let destination = Destination::Folder(top.join("out"));
        let plan = Plan::of(Request {
            selection: &selection,
            naming: &Naming { direction, destination, is_compressed: false },
            purpose: Purpose::Convert,
            skipped_companions: &[],
            reporter: &Recorder::new().1,
        });
        let describe = |job: &Job| match job.derived_output().filter(|_| job.obstacle.is_none()) {
            Some(output) => output.strip_prefix(top).unwrap().to_str().unwrap().replace('\\', "/"),
            None => "refused".into(),
        };
        plan.unwrap().jobs.iter().map(describe).collect()
    }
}

#[test]
fn one_folder_is_mirrored_whole_and_several_keep_their_names() {
    let fixture = Fixture::with(&["a/sub/x", "a/y", "b/z"]);
    assert_eq!(fixture.plan(Direction::Encrypt, &["a"], &[]), ["out/y.aegisx", "out/sub/x.aegisx"]);
    assert_eq!(
        fixture.plan(Direction::Encrypt, &["a/sub", "b"], &[]),
        ["out/sub/x.aegisx", "out/b/z.aegisx"]
    );
}

#[test]
fn inputs_that_would_share_an_output_are_all_refused_and_so_is_a_missing_one() {
    let fixture = Fixture::with(&["a/x", "b/x", "b/y"]);
    let jobs = fixture.plan(Direction::Encrypt, &["a/x", "b/x", "b/y", "missing"], &[]);
    assert_eq!(jobs, ["refused", "refused", "out/y.aegisx", "refused"]);
}

#[test]
fn the_output_folder_is_no_input() {
    let fixture = Fixture::with(&["out/old.aegisx", "x"]);
    assert_eq!(fixture.plan(Direction::Encrypt, &["."], &[]), ["out/x.aegisx"]);
}

#[test]
fn only_a_glob_with_a_slash_excludes_the_folder_above_a_named_input() {
    let fixture = Fixture::with(&["a/private/x", "a/y"]);
    let plan = |glob| fixture.plan(Direction::Encrypt, &["a/private/x", "a/y"], &[glob]);
    assert_eq!(plan("a/private"), ["out/y.aegisx"]);
    assert_eq!(plan("private"), ["out/x.aegisx", "out/y.aegisx"]);
}

#[test]
fn a_restore_takes_the_extension_in_any_case_and_skips_plain_files() {
    let fixture = Fixture::with(&["v/A.AEGISX", "v/b.aegisx", "v/notes.txt"]);
    assert_eq!(fixture.plan(Direction::Decrypt, &["v"], &[]), ["out/A", "out/b"]);
}
