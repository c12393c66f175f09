use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;
use tempfile::TempDir;

use super::{Content, Output, OutputOptions, OutputSet, Outputs, StaleFile, Target};
use crate::fs::entry::Entry;
use crate::fs::identity::Identity;
use crate::fs::name_lock::NameLock;
use crate::report::recorder::Recorder;
use crate::sys;

/// A folder, and the outputs of one run that writes into it.
struct Run {
    folder: TempDir,
    outputs: Outputs,
    messages: Arc<Recorder>,
}

impl Run {
    fn new(options: OutputOptions, existing: &[(&str, &str)]) -> Self {
        let (messages, reporter) = Recorder::new();
        let outputs = Outputs::new(options, &reporter);
        let run = Self { folder: TempDir::new().unwrap(), outputs, messages };
        existing.iter().for_each(|(name, text)| run.write(name, text));
        run
    }

    fn forced(existing: &[(&str, &str)]) -> Self {
        Self::new(OutputOptions { force: true, ..Default::default() }, existing)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn finished(&self, name: &str, text: &str) -> Output {
        let target = Target::Derived(self.path(name));
        let mut output = self.outputs.open(&target, Content::Ciphertext).unwrap();
        output.sink().put(&[text.as_bytes()]).unwrap();
        output.sink().finish().unwrap();
        output
    }

    /// A new file `f`, with its signature.
    fn signed_file(&self) -> OutputSet<'_> {
        OutputSet::new(self.finished("f", "new"), vec![self.finished("f.sig", "new sig")])
    }

    fn stale(&self, name: &str) -> StaleFile {
        StaleFile { path: self.path(name), noun: Some("companion") }
    }

    /// Hidden files count too, and a lock that was left behind fails to be read.
    #[track_caller]
    fn assert_holds(&self, expected: &[(&str, &str)]) {
        let entries = fs::read_dir(self.folder.path()).unwrap().map(Result::unwrap);
        let found: BTreeMap<_, _> =
            entries.map(|it| (it.file_name(), fs::read_to_string(it.path()).unwrap())).collect();
        assert_eq!(
            found,
            expected.iter().map(|&(name, text)| (name.into(), text.into())).collect()
        );
    }
}

#[test]
fn a_set_replaces_the_old_one_and_removes_only_what_it_leaves_stale() {
    let mut run =
        Run::forced(&[("f", "old"), ("f.sig", "old"), ("f.parity", "old"), ("key", "secret")]);
    let key = Identity::at(&run.path("key"), &sys::metadata(run.path("key")).unwrap());
    run.outputs.protect([&key], "a key");
    let stale = |_: &Path| ["f.sig", "f.parity", "key", "gone"].map(|name| run.stale(name)).into();
    run.outputs.commit(run.signed_file().removing(stale)).unwrap();
    run.assert_holds(&[("f", "new"), ("f.sig", "new sig"), ("key", "secret")]);
    let messages = run.messages.text();
    assert!(messages.lines().count() == 1 && messages.contains("f.parity: removed"), "{messages}");
}

#[test]
fn a_file_that_replaces_none_removes_only_what_was_named_for_that_case() {
    let run = Run::forced(&[("f.parity", "kept"), ("orphan", "old")]);
    let set = run.signed_file().removing(|_| vec![run.stale("f.parity")]);
    run.outputs.commit(set.removing_if_new(vec![run.stale("orphan")])).unwrap();
    run.assert_holds(&[("f", "new"), ("f.parity", "kept"), ("f.sig", "new sig")]);
}

#[test]
fn a_failed_precondition_changes_nothing() {
    let old = [("f", "old"), ("f.parity", "old"), ("f.sig", "old")];
    let run = Run::forced(&old);
    let set = run.signed_file().removing(|_| vec![run.stale("f.parity")]);
    let error = run.outputs.commit(set.only_if(|| bail!("it changed"))).unwrap_err();
    assert_eq!(error.to_string(), "it changed");
    run.assert_holds(&old);
}

#[test]
fn a_lone_companion_is_committed_under_the_lock_of_its_file() {
    let run = Run::forced(&[("f", "old")]);
    let set = OutputSet::for_existing(Some(&run.path("f")), vec![run.finished("f.sig", "sig")]);
    let is_locked = || {
        anyhow::ensure!(NameLock::is_held(&Entry::at(&run.path("f"))), "not locked");
        Ok(())
    };
    run.outputs.commit(set.only_if(is_locked)).unwrap();
    run.assert_holds(&[("f", "old"), ("f.sig", "sig")]);
}

#[test]
fn a_set_that_another_run_commits_at_the_last_moment_is_replaced_whole_or_not_at_all() {
    for force in [false, true] {
        let run = Run::new(OutputOptions { force, ..Default::default() }, &[]);
        let theirs = [("f", "theirs"), ("f.sig", "their sig")];
        let overtake = || {
            theirs.iter().for_each(|(name, text)| run.write(name, text));
            Ok(())
        };
        assert_eq!(run.outputs.commit(run.signed_file().only_if(overtake)).is_ok(), force);
        run.assert_holds(if force { &[("f", "new"), ("f.sig", "new sig")] } else { &theirs });
    }
}

#[test]
fn a_stranger_that_comes_during_the_run_is_spared() {
    let only_empty = |_: &Path, metadata: &sys::Metadata| Ok(metadata.len() == 0);
    let options =
        OutputOptions { force: true, may_replace: Some(only_empty), ..Default::default() };
    let run = Run::new(options, &[("f", "")]);
    let output = run.finished("f", "new");
    run.write("f", "a letter");
    assert!(run.outputs.commit(output).unwrap_err().to_string().starts_with("already exists"));
    run.assert_holds(&[("f", "a letter")]);
}

#[test]
fn each_set_of_a_group_has_its_own_result_and_none_replaces_another() {
    let run = Run::forced(&[("a", "old")]);
    let files = [("a", "first"), ("a", "second"), ("b", "third")];
    let sets = files.map(|(name, text)| OutputSet::from(run.finished(name, text)));
    let [first, second, third] = run.outputs.commit_sets(sets.into()).try_into().unwrap();
    assert!(first.is_ok() && third.is_ok());
    assert_eq!(second.unwrap_err().to_string(), "two inputs would share this output");
    run.assert_holds(&[("a", "first"), ("b", "third")]);
}
