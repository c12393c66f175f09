//! The steps that encrypt and decrypt share: from an input to a committed output.

mod rest;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::args::Destination;
use crate::companion::{Companion, Kind, undo};
use crate::credentials::{Credentials, KeyGuard};
use crate::error::Error;
use crate::fs::direct::Bypass;
use crate::fs::group;
use crate::fs::identity::Identity;
use crate::fs::input::Input;
use crate::fs::output::{Content, Output, Outputs, Target};
use crate::fs::paths::{are_one_name, descriptor_behind, folder_of};
use crate::fs::staged::Staged;
use crate::mirror::prune::Pruning;
use crate::mirror::update::Current;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::select::folders::Mirror;
use crate::select::jobs::{self, Outcome};
use crate::select::plan::{Job, Plan};
use crate::sys;

pub(crate) struct Transfer<'a> {
    reporter: &'a Reporter,
    outputs: Outputs,
    content: Content,
    /// Whether regular outputs get holes.
    pub is_sparse: bool,
    is_dry: bool,
    /// Under `--rm`, if nothing is sure to open the outputs afterwards.
    key_guard: Option<KeyGuard>,
    mirror: Mirror,
    current: Vec<Current>,
    pruning: Option<Pruning>,
}

impl<'a> Transfer<'a> {
    pub fn begin(
        plan: &mut Plan,
        destination: &Destination,
        credentials: &Credentials,
        content: Content,
        reporter: &'a Reporter,
    ) -> Self {
        let mut outputs = plan.outputs(destination, &credentials.files, reporter);
        outputs.suggests_update = content != Content::Secret && plan.jobs.len() > 1;
        if !plan.is_dry {
            plan.make_folders(destination, &mut outputs, content == Content::Secret);
        }
        if !plan.is_dry && content != Content::Secret {
            plan.outwait_coarse_times();
        }
        let to_stdout = plan.jobs.iter().any(|job| matches!(job.target, Target::Stdout { .. }));
        let verb = if content == Content::Secret { "decrypting" } else { "encrypting" };
        reporter.begin_progress(verb, plan.total_size(), to_stdout && io::stdout().is_terminal());
        Self {
            reporter,
            outputs,
            content,
            is_sparse: false,
            is_dry: plan.is_dry,
            key_guard: credentials
                .key_guard()
                .filter(|_| destination.rm && content != Content::Secret),
            mirror: std::mem::take(&mut plan.mirror),
            current: std::mem::take(&mut plan.current),
            pruning: plan.pruning.take(),
        }
    }

    /// Keeps the one output that `-o` can name off the companions of its input.
    pub fn spare_companions(&mut self, plan: &Plan) {
        let [job] = &plan.jobs[..] else { return };
        let places = Kind::ALL.into_iter().flat_map(|kind| {
            let places = job.places_of_companion(kind).into_iter();
            places.filter(move |place| Companion::at(kind, place).is_ok_and(|it| it.is_some()))
        });
        let found =
            places.filter_map(|place| Some(Identity::at(&place, &sys::metadata(&place).ok()?)));
        self.outputs.protect(&found.collect::<Vec<_>>(), "a companion of the input");
    }

    pub fn removes_inputs(&self) -> bool {
        self.outputs.removes_inputs
    }

    pub fn open_input(&self, job: &Job) -> Result<Input> {
        let input = job.open_input()?;
        if let (Some(guard), Some(path), Some(file)) = (&self.key_guard, &job.path, input.storage())
        {
            guard.check(path, file).with_context(|| job.name.clone())?;
        }
        Ok(input)
    }

    /// Opens the output of a job, whose input, if it has one, has chosen how it is read.
    pub fn open_output(&self, job: &Job, input: Option<&Input>, bypass: Bypass) -> Result<Output> {
        let mut output =
            self.outputs.open(&job.target, self.content).with_context(|| job.target.name())?;
        self.outputs.choose_writes(&mut output, bypass, input.is_some_and(Input::is_direct));
        output.preserve(job.stamp_for(input));
        if let Output::Staged(staged, _) = &mut output
            && self.is_sparse
        {
            staged.make_sparse();
        }
        Ok(output)
    }

    /// Stages a companion of `output`. Call it before the long work, which a stranger would waste.
    pub fn open_companion(&self, job: &Job, kind: Kind, output: &Output) -> Result<Output> {
        let of = output.staged().map(|staged| (staged.path.as_path(), staged.file()));
        let needs =
            || Failure::usage(format!("a {} needs the output to be a regular file", kind.noun()));
        let path = match (of, kind, job.named_companion(kind)) {
            (Some((path, _)), ..) => job.place_of_companion(kind, path),
            (None, Kind::Signature, Some(named)) => named.to_owned(),
            (None, Kind::Signature, None) => {
                return Err(needs().hint("or name its place with --signature").ending_run().into());
            }
            (None, Kind::Parity, _) => return Err(needs().ending_run().into()),
        };
        anyhow::ensure!(
            !output.leads_to(&path),
            "{}: a file cannot be its own companion",
            show(&path)
        );
        for other in Kind::ALL.into_iter().filter(|&other| other != kind) {
            let theirs = of.map(|(file, _)| job.place_of_companion(other, file));
            if theirs.is_some_and(|theirs| are_one_name(&theirs, &path)) {
                let message = format!("{} is the place of its {}", show(&path), other.noun());
                return Err(Failure::usage(message).into());
            }
        }
        let place = (path.as_path(), job.named_companion(kind).is_some());
        self.outputs.open_companion(kind, place, of).context(show(&path))
    }

    /// The companions of the file that `output` will replace.
    pub fn replaced_companions(&self, job: &Job, output: &Output) -> Vec<Companion> {
        let replacing = output.staged().filter(|_| self.outputs.force);
        replacing.map(|staged| job.companions_of(&staged.path)).unwrap_or_default()
    }

    /// Has `write` fill the output of each job, and then sees to the rest of the tree.
    pub fn run(
        &self,
        jobs: &[Job],
        threads: usize,
        write: impl Fn(&Job, usize) -> Result<Written> + Sync,
    ) -> Result<()> {
        if self.is_dry {
            jobs::run_all(jobs, 1, self.reporter, |job, _| self.foresee(job))?;
            return self.tend_the_rest(jobs);
        }
        let result = self.write_all(jobs, threads, write).and_then(|()| self.tend_the_rest(jobs));
        self.mirror.stamp(self.reporter);
        result
    }

    /// It commits the outputs, and only then removes inputs.
    fn write_all(
        &self,
        jobs: &[Job],
        threads: usize,
        write: impl Fn(&Job, usize) -> Result<Written> + Sync,
    ) -> Result<()> {
        let may_wait = |written: &Result<Written>| {
            let Written { output, companions, .. } = written.as_ref().ok()?;
            self.outputs.gains_by_waiting(output).then_some(1 + companions.len())
        };
        let write = |job: &Job, threads| {
            let mut written = write(job, threads)?;
            written.input.iter_mut().for_each(Input::end_reads);
            Ok(written)
        };
        jobs::run_in_groups(jobs, threads, self.reporter, write, may_wait, |all| self.complete(all))
    }

    fn complete(&self, all: Vec<(&Job, Result<Written>)>) -> Vec<Outcome> {
        let (mut sets, mut rests) = (Vec::new(), Vec::new());
        for (job, written) in all {
            let rest = written.map(|Written { input, output, companions, verdict }| {
                let replaced = output.staged().filter(|_| self.outputs.force);
                let undo_files = replaced.map(|old| undo::own(&old.path)).unwrap_or_default();
                let stale = (self.left_stale(job, &output, &companions), undo_files);
                sets.push([output].into_iter().chain(companions).collect());
                (input, stale, verdict)
            });
            rests.push((job, rest));
        }
        let mut commits = self.outputs.commit_all(sets).into_iter();
        let mut changed_folders = Vec::new();
        let complete = |(job, rest): (&Job, Result<_>)| {
            let (input, (stale, undo_files), verdict): (Option<Input>, (Vec<_>, _), Result<()>) =
                rest?;
            let committed = commits.next().context("was never committed");
            committed.flatten().with_context(|| job.target.name())?;
            for companion in &stale {
                remove_stale(companion, self.reporter)?;
                changed_folders.push(folder_of(&companion.path).to_owned());
            }
            remove_undo_files(undo_files, &mut changed_folders)?;
            if verdict.is_ok() {
                self.reporter.detail(format_args!("{} -> {}", job.name, job.target.name()));
            }
            if let Some(input) = input.filter(|_| self.removes_inputs()) {
                let removed = self.remove_input(job, input, &mut changed_folders);
                removed.with_context(|| job.name.clone())?;
            }
            verdict
        };
        let results: Vec<_> = rests.into_iter().map(complete).collect();
        // Or a power cut could bring back the plaintext, or the parity of an earlier payload.
        let synced = group::sync_folders(changed_folders.iter().map(PathBuf::as_path));
        let synced =
            synced.context("a power cut could bring back what was removed").map_err(Failure::of);
        results.into_iter().map(|result| result.and_then(|()| Ok(synced.clone()?)).into()).collect()
    }

    /// The companions that `output` will leave with no file, unless one of `new` takes their place.
    fn left_stale(&self, job: &Job, output: &Output, new: &[Output]) -> Vec<Companion> {
        let is_replacement = |it: &&Staged| self.outputs.force && sys::metadata(&it.path).is_ok();
        let Some(Staged { path, .. }) = output.staged().filter(is_replacement) else {
            return Vec::new();
        };
        let mut stale = job.companions_of(path);
        if let Target::Named(link) = &job.target
            && link != path
        {
            stale.extend(Companion::own(path, Kind::ALL.map(|kind| (kind, kind.beside(link)))));
        }
        // A run that was killed may have left those of the payload before.
        for kind in Kind::ALL.into_iter().filter(|_| self.content != Content::Secret) {
            let place = kind.beside(path);
            if !stale.iter().any(|known| known.path == place) {
                stale.extend(Companion::at(kind, &place).ok().flatten());
            }
        }
        let is_renewed = |old: &Path| {
            new.iter().filter_map(Output::staged).any(|new| are_one_name(&new.path, old))
        };
        let is_input = |old: &Path| {
            let found = sys::metadata(old).map(|it| Identity::at(old, &it));
            found.is_ok_and(|found| self.outputs.refuse_protected(&found).is_err())
        };
        stale.retain(|old| !is_renewed(&old.path) && !is_input(&old.path));
        stale
    }

    /// `--rm`. It adds the folders in which it has removed something to `changed`.
    fn remove_input(&self, job: &Job, input: Input, changed: &mut Vec<PathBuf>) -> Result<()> {
        let companions = self.companions_to_remove(job)?;
        let undo_files = self.undo_files_to_remove(job);
        let lives_on = input.remove()?;
        remove_undo_files(undo_files, changed)?;
        changed.extend(job.path.as_deref().map(|path| folder_of(path).to_owned()));
        if lives_on {
            let what = "removed, but it was a link, so its data is still there";
            self.reporter.warn(format_args!("{}: {what}", job.name));
        }
        for (Companion { kind, path, .. }, opened) in companions {
            // One that a flag names may serve another copy of the file, or another name of it.
            let is_needed = Companion::lies_with_its_file(&path)
                || lives_on && job.named_companion(kind) == Some(&path);
            if !is_needed {
                opened.remove().context(show(&path))?;
                changed.push(folder_of(&path).to_owned());
            }
        }
        Ok(())
    }

    /// Those of a symlink lie beside its target, which stays.
    fn undo_files_to_remove(&self, job: &Job) -> Vec<PathBuf> {
        let path =
            job.path.as_ref().filter(|it| self.content == Content::Secret && !it.is_symlink());
        path.map(|path| undo::own(path)).unwrap_or_default()
    }

    /// Each is looked at again once it is open, so that only what was recognised is removed.
    fn companions_to_remove(&self, job: &Job) -> Result<Vec<(Companion, Input)>> {
        let path = job.path.as_ref().filter(|_| self.content == Content::Secret);
        let mut opened = Vec::new();
        for companion in path.map(|path| job.companions_of(path)).unwrap_or_default() {
            if descriptor_behind(&companion.path).is_some() {
                continue;
            }
            let input = Input::open(Some(&companion.path), true).context(show(&companion.path))?;
            if companion.is(&input.file) {
                opened.push((companion, input));
            }
        }
        Ok(opened)
    }
}

fn remove_undo_files(paths: Vec<PathBuf>, changed_folders: &mut Vec<PathBuf>) -> Result<()> {
    // The last goes first, since they are found by counting up.
    for path in paths.iter().rev() {
        std::fs::remove_file(path).with_context(|| format!("{}: not removed", show(path)))?;
        changed_folders.push(folder_of(path).to_owned());
    }
    Ok(())
}

/// Removes a companion whose file has been replaced. Old parity would let a key that no longer opens
/// the file rebuild a small payload.
pub(crate) fn remove_stale(old: &Companion, reporter: &Reporter) -> Result<()> {
    let (name, noun) = (show(&old.path), old.kind.noun());
    // Another run may have put its own there since.
    if Companion::at(old.kind, &old.path)?.is_some_and(|now| now.fixed == old.fixed) {
        let failed = || format!("{name}: this {noun} is stale, but could not be removed");
        std::fs::remove_file(&old.path).with_context(failed)?;
        reporter.warn(format_args!(
            "{name}: removed, since it was the {noun} of the file that was replaced"
        ));
    }
    Ok(())
}

/// An output whose sink has finished.
pub(crate) struct Written {
    /// None if there is no file to remove, or it must stay.
    pub input: Option<Input>,
    pub output: Output,
    /// From [`Transfer::open_companion`], and finished too.
    pub companions: Vec<Output>,
    /// What to report if the output is committed.
    pub verdict: Result<()>,
}

impl Written {
    pub fn new(input: Option<Input>, output: Output) -> Self {
        Self { input, output, companions: Vec::new(), verdict: Ok(()) }
    }
}

/// Puts the name of the file at fault in front of an error: the output's if a write failed.
pub(crate) fn blame(job: &Job, error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match error.downcast_ref() {
        Some(Error::Write(_)) => error.context(job.target.name()),
        // A passphrase that could not be had is no fault of this file.
        _ if failure::ends_run(&error) => error,
        _ => error.context(job.name.clone()),
    }
}

/// Tells someone who forgot to name a file why nothing happens.
pub(crate) fn mention_terminal_input(input: &Input, reporter: &Reporter) {
    if input.storage().is_none() && input.file.is_terminal() {
        let keys = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        reporter.note(format_args!("reading from the terminal; end with {keys}"));
    }
}
