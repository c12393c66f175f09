//! The steps that encrypting and decrypting share.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::dry_run::Step;
use super::folders::{OpenFolders, OutputFolders};
use super::rules::OutputRules;
use crate::companion::{Kind, NamedCompanions, is_companion, is_written_by_aegisx};
use crate::credentials::{Credentials, KeyGuard};
use crate::error::Error;
use crate::fs::group;
use crate::fs::identity::{FileMap, Identity};
use crate::fs::input::Input;
use crate::fs::output::{Content, Output, OutputOptions, Outputs, Target};
use crate::fs::paths::folder_of;
use crate::fs::staged::Durability;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::select::jobs::{self, Outcome};
use crate::select::{Direction, Job, Plan};
use crate::setup::Setup;
use crate::stored::{CompanionRemoval, FileSet};
use crate::sys;

/// One plan on its way to the disk.
pub(crate) struct Conversion<'a> {
    plan: &'a Plan,
    rules: &'a OutputRules,
    named: &'a NamedCompanions,
    setup: &'a Setup,
    content: Content,
    pub outputs: Outputs,
    open_folders: OpenFolders,
    /// The key and passphrase files, which `--rm` must not take for inputs.
    credential_files: FileMap<()>,
    /// Under `--rm`, it keeps the files that may be the only way to open the outputs.
    key_guard: Option<KeyGuard>,
}

/// A finished output, which is yet to be committed.
pub(crate) struct Written {
    /// What `--rm` may remove afterwards.
    pub input: Option<Input>,
    pub set: FileSet,
    /// A failure to report even though the output is committed.
    pub verdict: Result<()>,
}

impl Written {
    pub fn new(input: Option<Input>, set: FileSet) -> Self {
        Self { input, set, verdict: Ok(()) }
    }
}

impl<'a> Conversion<'a> {
    /// The `content` of the outputs is [`Content::Secret`] if and only if the run decrypts.
    pub fn new(
        plan: &'a Plan,
        rules: &'a OutputRules,
        named: &'a NamedCompanions,
        credentials: &Credentials,
        content: Content,
        setup: &'a Setup,
    ) -> Self {
        let is_restore = content == Content::Secret;
        let folder = rules.destination.folder();
        let options = OutputOptions {
            force: rules.force || rules.updates,
            may_replace: (rules.updates && !rules.force).then_some(is_written_by_aegisx as _),
            durability: if rules.removes_inputs { Durability::Synced } else { rules.durability },
            preserves: rules.preserves,
            removes_inputs: rules.removes_inputs,
            suggests_update: !is_restore && plan.jobs.len() > 1,
            make_folders: folder.is_some(),
            private_folder: folder.filter(|_| is_restore && rules.preserves).map(Into::into),
        };
        // Only an output that replaces something, or that the user has named, can harm an input. So
        // the inputs of a plain recursive run need not be looked up again.
        let may_harm_inputs = options.force
            || rules.removes_inputs
            || plan.jobs.iter().any(|job| job.obstacle.is_none() && job.derived_output().is_none());
        let mut outputs = Outputs::new(options, &setup.reporter);
        if may_harm_inputs {
            outputs.protect(plan.jobs.iter().map(|job| &job.identity), "an input");
        }
        outputs.protect(&credentials.files, "a key or passphrase file");
        if let ([job], true) = (&plan.jobs[..], is_restore && rules.force) {
            outputs.protect(&companion_files(job, named), "a companion of the input");
        }
        let mut credential_files = FileMap::default();
        credentials.files.iter().for_each(|file| credential_files.insert(file, ()));
        let key_guard = credentials.key_guard().filter(|_| rules.removes_inputs && !is_restore);
        let open_folders =
            OpenFolders::find(if is_restore && rules.preserves { &plan.folders } else { &[] });
        Self {
            plan,
            rules,
            named,
            setup,
            content,
            outputs,
            open_folders,
            credential_files,
            key_guard,
        }
    }

    /// Makes the folders, has `write` fill the output of each job, and commits the outputs.
    pub fn run(&self, write: impl Fn(&Job, usize) -> Result<Written> + Sync) -> Result<()> {
        if self.rules.is_dry {
            return self.print_plan();
        }
        let verb = if self.direction() == Direction::Encrypt { "encrypting" } else { "decrypting" };
        let to_stdout =
            self.plan.jobs.iter().any(|job| matches!(job.target, Target::Stdout { .. }));
        self.reporter().begin_progress(verb, self.plan.total_size(), to_stdout);
        let folders = self.make_folders();
        let result = self.write_all(|job, threads| write(job, threads).map(Some), |_| {});
        folders.finish();
        result
    }

    pub fn make_folders(&self) -> OutputFolders {
        OutputFolders::make(
            &self.plan.folders,
            self.rules,
            self.direction(),
            &self.open_folders,
            &self.outputs,
            self.reporter(),
        )
    }

    /// `write` is given a job and the threads that it may use, and may pass the job over. `on_success`
    /// is told of each job whose output has been committed.
    pub fn write_all(
        &self,
        write: impl Fn(&Job, usize) -> Result<Option<Written>> + Sync,
        on_success: impl Fn(&Job) + Sync,
    ) -> Result<()> {
        let write = |job: &Job, threads| {
            let Some(mut written) = write(job, threads)? else { return Ok(None) };
            // A file may wait for its group's sync, and should hold few descriptors meanwhile.
            written.input.take_if(|_| !self.rules.removes_inputs);
            written.input.iter_mut().for_each(Input::end_reads);
            Ok(Some(written))
        };
        let may_wait = |written: &Result<Option<Written>>| {
            let set = &written.as_ref().ok()?.as_ref()?.set;
            self.outputs.gains_by_waiting(&set.file).then(|| set.output_count())
        };
        let commit = |group: Vec<(&Job, _)>| {
            self.commit(group, &on_success).into_iter().map(Outcome::from).collect()
        };
        jobs::run_in_groups(
            &self.plan.jobs,
            self.setup.threads,
            self.reporter(),
            write,
            may_wait,
            commit,
        )
    }

    /// Prints what each job would do, or why it would fail, as far as that shows with nothing read.
    pub fn print_plan(&self) -> Result<()> {
        jobs::run_all(&self.plan.jobs, 1, self.reporter(), |job, _| match self.steps_of(job) {
            Ok(report) => Outcome { report, result: Ok(()) },
            Err(error) => Err(error).into(),
        })
    }

    pub fn open_input(&self, job: &Job) -> Result<Input> {
        self.check(job)?;
        Input::open(job.path.as_deref(), self.rules.removes_inputs)
            .with_context(|| job.name.clone())
    }

    /// Under `--rm`, refuses an input that may be the only way to open the outputs. Call it once the
    /// slots are made, since a passphrase that is typed is known only then.
    pub fn keep_last_key(&self, job: &Job, input: &Input) -> Result<()> {
        match (&self.key_guard, &job.path, input.storage()) {
            (Some(guard), Some(path), Some(file)) => {
                guard.check(path, file).with_context(|| job.name.clone())
            }
            _ => Ok(()),
        }
    }

    /// If the job has an `input`, that must have chosen how it is read.
    pub fn open_output(&self, job: &Job, input: Option<&Input>) -> Result<Output> {
        let mut output = self.open_cached_output(job, input)?;
        let is_read_directly = input.is_some_and(Input::is_direct);
        self.outputs.choose_writes(&mut output, self.setup.direct_io, is_read_directly);
        Ok(output)
    }

    /// The same for an output that must be written through the page cache.
    pub fn open_cached_output(&self, job: &Job, input: Option<&Input>) -> Result<Output> {
        self.check(job)?;
        let mut output =
            self.outputs.open(&job.target, self.content).with_context(|| job.target.name())?;
        let stamp = job.stamp_to_preserve(input).filter(|_| self.rules.preserves);
        let limited =
            |stamp| job.derived_output().map_or(stamp, |it| self.open_folders.limit(it, stamp));
        output.preserve(stamp.map(limited));
        Ok(output)
    }

    /// Refuses a job that the flags of the run do not fit, before anything is opened.
    fn check(&self, job: &Job) -> Result<()> {
        job.check()?;
        if self.rules.preserves {
            job.check_preservable()?;
        }
        let is_descriptor = job.descriptor_name.is_some();
        let is_credential = || self.credential_files.get(&job.identity).is_some();
        let refusal = if self.rules.removes_inputs && (job.size.is_none() || is_descriptor) {
            Failure::usage("--rm removes only regular files, by their names")
        } else if self.rules.removes_inputs && is_credential() {
            Failure::new("--rm would remove the very credential that opens the output")
        } else if is_descriptor && job.size.is_none() && is_credential() {
            Failure::usage("one pipe cannot carry both a credential and the data")
        } else {
            return Ok(());
        };
        Err(refusal).with_context(|| job.name.clone())
    }

    fn steps_of(&self, job: &Job) -> Result<String> {
        // Opening a FIFO would wait for its writer.
        if job.size.is_some() && job.remote.is_none() {
            self.keep_last_key(job, &self.open_input(job)?)?
        } else {
            self.check(job)?
        }
        self.outputs.check(&job.target).with_context(|| job.target.name())?;
        let mut steps = Step::Convert(self.direction(), job).to_string();
        if let Some(path) = job.path.as_ref().filter(|_| self.rules.removes_inputs) {
            steps += &Step::Remove(path).to_string();
            if self.direction() == Direction::Decrypt {
                let companions = CompanionRemoval::paths(job.companions(self.named));
                steps.extend(companions.iter().map(|path| Step::Remove(path).to_string()));
            }
        }
        Ok(steps)
    }

    /// Commits the outputs of a group of jobs, and only then removes their inputs.
    fn commit(
        &self,
        group: Vec<(&Job, Result<Option<Written>>)>,
        on_success: impl Fn(&Job),
    ) -> Vec<Result<()>> {
        let (mut sets, mut rests, mut changed_folders) = (Vec::new(), Vec::new(), Vec::new());
        for (job, written) in group {
            let mut take_set = |Written { input, set, verdict }| {
                sets.push(set.into_output_set(&job.target, self.named));
                (input, verdict)
            };
            rests.push((job, written.map(|written| written.map(&mut take_set))));
        }
        let mut commits = self.outputs.commit_sets(sets).into_iter();
        let mut conclude = |job: &Job, rest: Result<Option<(Option<Input>, Result<()>)>>| {
            let Some((input, verdict)) = rest? else { return Ok(()) };
            commits.next().context("was never committed")?.with_context(|| job.target.name())?;
            if verdict.is_ok() {
                self.reporter().detail(format_args!("{} -> {}", job.name, job.target.name()));
                on_success(job);
            }
            if let Some(input) = input {
                self.remove_input(job, input, &mut changed_folders)
                    .with_context(|| job.name.clone())?;
            }
            verdict
        };
        let mut results: Vec<_> =
            rests.into_iter().map(|(job, rest)| conclude(job, rest)).collect();
        if let Err(error) = group::sync_folders(changed_folders.iter().map(PathBuf::as_path)) {
            let failure =
                Failure::of(error.context("a power cut could bring back what was removed"));
            let succeeded = results.iter_mut().filter(|result| result.is_ok());
            succeeded.for_each(|result| *result = Err(failure.clone().into()));
        }
        results
    }

    /// `--rm`. Each folder in which it removes something is added to `changed_folders`.
    fn remove_input(
        &self,
        job: &Job,
        input: Input,
        changed_folders: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let companions = (self.direction() == Direction::Decrypt)
            .then(|| CompanionRemoval::prepare(job.companions(self.named)))
            .transpose()?;
        let lives_on = input.remove()?;
        changed_folders.extend(job.path.as_deref().map(|path| folder_of(path).to_owned()));
        if lives_on {
            let what = "removed, but it was a link, so its data is still there";
            self.reporter().warn(format_args!("{}: {what}", job.name));
        }
        companions.map_or(Ok(()), |companions| companions.carry_out(lives_on, changed_folders))
    }

    fn direction(&self) -> Direction {
        if self.content == Content::Secret { Direction::Decrypt } else { Direction::Encrypt }
    }

    fn reporter(&self) -> &Reporter {
        &self.setup.reporter
    }
}

/// The parity and the signature of a job's input, which `-f -o` must not replace.
fn companion_files(job: &Job, named: &NamedCompanions) -> Vec<Identity> {
    let places = Kind::ALL.into_iter().flat_map(|kind| job.companions(named).places(kind));
    let identity = |place: PathBuf| Some(Identity::at(&place, &sys::metadata(&place).ok()?));
    places.filter(|place| is_companion(place)).filter_map(identity).collect()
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
