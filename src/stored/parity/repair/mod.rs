//! `aegisx repair`

pub(super) mod copy;

use std::io::{self, ErrorKind, IsTerminal};

use anyhow::Result;

use super::find::{Lack, Own, find};
use super::make::Stored;
use super::tags::{Tags, is_no_worse, optional_unlocker};
use super::undo::{self, Undoing};
use super::words::{self, SALVAGE};
use crate::cli::args::{Destination, Repair};
use crate::companion::Kind;
use crate::companion::undo::own as own_undo_files;
use crate::credentials::Unlocker;
use crate::error::Error;
use crate::file::Loss;
use crate::fs::identity::Identity;
use crate::fs::input::Input;
use crate::fs::locked::{Locked, Rewriting};
use crate::fs::output::{Outputs, Target};
use crate::parity::{ProtectedFile, Scrub};
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::report::names::count;
use crate::select::jobs;
use crate::select::plan::{Job, Plan};
use crate::setup::Setup;
use crate::stored::damage::{FINISH_REKEY, describe_loss};
use crate::sys;

pub(super) const REWRITING: Rewriting =
    Rewriting { links_keep: "the damage", if_unsynced: "run the same command again" };

pub(crate) fn run(args: Repair, reporter: &Reporter) -> Result<()> {
    let Repair { inputs, output, force, saved_header, undo, preserve, sync, place, secrets, speed } =
        args;
    if output.is_some() && inputs.may_be_many() {
        return Err(Failure::usage("-o takes the output of one file").into());
    }
    if output.is_none() && inputs.reads_stdin() {
        return Err(Failure::usage("stdin cannot be repaired in place")
            .hint("name an output with -o")
            .into());
    }
    if undo.is_some() && inputs.may_be_many() {
        return Err(Failure::usage("--undo names the undo file of one file").into());
    }
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.preserve(preserve);
    plan.name_companion(Kind::Parity, place.parity_file)?;
    let (unlocker, key_files) = optional_unlocker(secrets, inputs.reads_stdin(), &setup, reporter)?;
    if undo.is_some() && unlocker.is_some() {
        return Err(Failure::usage("--undo cannot be used with a credential").into());
    }
    // In place, the only output is a file's own parity.
    let destination = Destination { force: force || output.is_none(), sync, ..Default::default() };
    let mut outputs = plan.outputs(&destination, &key_files, reporter);
    let target = output.as_deref().map(Target::from_flag);
    for job in plan.jobs.iter().filter(|_| target.is_some()) {
        let undo_files = job.path.iter().flat_map(|path| own_undo_files(path)).chain(undo.clone());
        for (paths, what) in [
            (job.places_of_companion(Kind::Parity), "the parity file"),
            (job.places_of_companion(Kind::Signature), "the signature"),
            (undo_files.collect(), "an undo file"),
        ] {
            for path in paths {
                let identity = sys::metadata(&path).map(|metadata| Identity::at(&path, &metadata));
                outputs.protect(&identity, what);
            }
        }
    }
    let undoing = undo.map(|path| Undoing::open(&path, reporter)).transpose()?;
    let to_terminal = matches!(target, Some(Target::Stdout { .. })) && io::stdout().is_terminal();
    reporter.begin_progress("repairing", plan.total_size(), to_terminal);

    let _unlocked = target.is_none().then(|| plan.unlock_folders());
    let run = Repairing { reporter, setup, unlocker, outputs, saved_header };
    // One at a time: two names of one file would find each other's lock.
    jobs::run_all(&plan.jobs, 1, reporter, |job, _| {
        let input = match job.open_input() {
            Ok(input) => input,
            Err(error) => return Err(error).into(),
        };
        let repaired = match (&undoing, &target) {
            (None, Some(target)) => run.to_output(job, input, target),
            (Some(undoing), Some(target)) => undoing.to_output(job, &input, &run.outputs, target),
            (undoing, None) => {
                // Windows cannot replace a file that is open.
                drop(input);
                undoing.as_ref().map_or_else(|| run.in_place(job), |undoing| undoing.in_place(job))
            }
        };
        let named = |error: anyhow::Error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        };
        repaired.map_err(named).into()
    })
}

struct Repairing<'a> {
    reporter: &'a Reporter,
    setup: Setup,
    unlocker: Option<Unlocker>,
    outputs: Outputs,
    saved_header: bool,
}

impl Repairing<'_> {
    fn in_place(&self, job: &Job) -> Result<()> {
        let locked = match Locked::open(job) {
            Err(refusal) if is_read_only(&refusal) => return self.pass_if_sound(job, refusal),
            locked => locked?,
        };
        let (input, threads) = self.input_of(&locked, job)?;
        let protected = own_parity(job, &input)?.protected;
        let scrub = self.scrub(&protected, threads)?;
        let lost = self.check_tags(&protected, &input)?;
        let needs_writes = !scrub.damaged.is_empty() || scrub.framing_is_damaged;
        if !needs_writes {
            // A run that was killed may have left its writes in the cache only.
            locked.sync()?;
            drop(protected);
            return self.conclude(job, &locked, Some(scrub), lost);
        }

        let stored = Stored { job, input: &input, threads, reporter: self.reporter };
        let is_confirmed = lost.is_some() || stored.confirm_repair(&protected, &scrub)?;
        let keep_undo = || match is_confirmed {
            true => Ok(()),
            false => undo::keep(job, locked.file(), self.reporter, |sink| {
                protected.write_undo(&scrub, sink)
            }),
        };
        self.reporter.add_work(2 * job.size.unwrap_or(0));
        let locked = if locked.is_writable() && !scrub.is_displaced {
            keep_undo()?;
            locked.change_in_place(|| {
                Ok(protected.repair_in_place(
                    &scrub,
                    locked.file(),
                    self.setup.threads,
                    self.reporter.progress(),
                )?)
            })?;
            drop(protected);
            locked
        } else {
            let mut staged = locked.stage(self.setup.bypass)?;
            let is_whole = scrub.is_repairable()
                && scrub.extra_len == 0
                && protected.copy_to(&scrub, &mut staged, self.reporter.progress())?;
            if !is_whole {
                return Err(self.left_alone(job, &scrub));
            }
            keep_undo()?;
            drop((protected, input));
            locked.rewrite(staged, &REWRITING)?.iter().for_each(|warning| self.warn(job, warning));
            Locked::open(job)?
        };
        self.conclude(job, &locked, None, lost)?;
        self.announce(job, &scrub);
        Ok(())
    }

    /// Judges the file as it is now, by a new scrub unless the last one is still `current`.
    fn conclude(
        &self,
        job: &Job,
        locked: &Locked,
        current: Option<Scrub>,
        lost: Option<Vec<Loss>>,
    ) -> Result<()> {
        let (input, threads) = self.input_of(locked, job)?;
        let Own { path, protected } = own_parity(job, &input)?;
        let scrub = current.map_or_else(|| self.scrub(&protected, threads), Ok)?;
        let percent = protected.parity().percent();
        drop(protected);
        let is_sound = match &lost {
            // The tags vouch for whatever the parity could not check.
            Some(lost) => lost.is_empty() && !words::disagrees(&scrub),
            None => scrub.is_sound(),
        };
        if !is_sound {
            return Err(self.shortfall(job, &scrub, lost));
        }
        if lost.is_some() {
            undo::discard(job, self.reporter);
        }
        if scrub.headers_differ {
            self.warn(job, &format!("{}\nhint: {FINISH_REKEY}", Error::HeadersDiffer));
        } else if scrub.parity_needs_renewal || !scrub.is_sound() {
            let file = Stored { job, input: &input, threads, reporter: self.reporter };
            match file.renew_parity(&self.outputs, &path, percent) {
                Ok(()) => self.reporter.note(format_args!("{}: {}", job.name, words::RENEWED)),
                // Its parity may well lie on a disc, or on a disk that is full.
                Err(error) if !failure::is_damage(&error) && !input.has_changed()? => {
                    let why = failure::message(&error);
                    self.warn(
                        job,
                        &format!("it is sound, but its parity file could not be made anew: {why}"),
                    );
                }
                Err(error) => return Err(error),
            }
        }
        self.reporter.detail(format_args!("{}: matches its parity", job.name));
        Ok(())
    }

    /// A file that needs no repair need not be writable.
    fn pass_if_sound(&self, job: &Job, refusal: anyhow::Error) -> Result<()> {
        let input = job.open_input()?;
        let protected = own_parity(job, &input)?.protected;
        let scrub = self.scrub(&protected, self.setup.threads)?;
        if !scrub.is_sound() {
            return Err(Failure::of(refusal)
                .hint("it is damaged, and -o PATH repairs it into a copy")
                .into());
        }
        if let Some(lost) = self.check_tags(&protected, &input)?.filter(|lost| !lost.is_empty()) {
            return Err(self.shortfall(job, &scrub, Some(lost)));
        }
        if scrub.parity_needs_renewal {
            self.warn(job, words::NEEDS_RENEWAL);
        }
        Ok(())
    }

    fn input_of(&self, locked: &Locked, job: &Job) -> Result<(Input, usize)> {
        let mut input = Input::of_regular(locked.file().try_clone()?)?;
        let threads = input.choose_reads(self.setup.bypass, job.size, self.setup.threads);
        Ok((input, threads))
    }

    /// Nothing is written for a file that has no header.
    fn scrub(&self, protected: &ProtectedFile, threads: usize) -> Result<Scrub> {
        let scrub = protected.scrub(threads, self.reporter.progress())?;
        if protected.header().is_some() {
            Ok(scrub)
        } else {
            Err(words::failure(&scrub, false).into())
        }
    }

    /// What will still be lost, if there is a credential to tell. It refuses a change for the worse.
    fn check_tags(&self, protected: &ProtectedFile, input: &Input) -> Result<Option<Vec<Loss>>> {
        let Some(unlocker) = &self.unlocker else { return Ok(None) };
        let tags = Tags { unlocker, threads: self.setup.threads, reporter: self.reporter };
        let after = tags.lost_with_parity(protected)?;
        if after.is_empty() {
            return Ok(Some(after));
        }
        match tags.lost_without_parity(&input.file) {
            Ok(before) if !is_no_worse(&after, &before) => {
                let hint = if before.is_empty() {
                    "the data is whole: with the same credential, `aegisx protect -f` makes the parity anew"
                } else {
                    SALVAGE
                };
                Err(Failure::of_kind(
                    FailureKind::Damaged,
                    "not repaired, because its parity would undo authentic data",
                )
                .hint(hint)
                .into())
            }
            // With no header of its own, it has nothing to lose.
            Err(error) if !(self.saved_header && failure::is_damage(&error)) => Err(error),
            _ => Ok(Some(after)),
        }
    }

    /// Lists what is left, by the tags if they were checked.
    fn shortfall(&self, job: &Job, scrub: &Scrub, lost: Option<Vec<Loss>>) -> anyhow::Error {
        let by_parity = if scrub.beyond_repair.is_empty() && scrub.unchecked_len == 0 {
            &scrub.damaged
        } else {
            &scrub.beyond_repair
        };
        let rest = lost.as_ref().filter(|lost| !lost.is_empty()).unwrap_or(by_parity);
        if rest.is_empty() {
            return words::failure(scrub, true).into();
        }
        rest.iter().for_each(|loss| {
            self.reporter.always(format_args!(
                "{}: beyond repair: {}",
                job.name,
                describe_loss(loss)
            ))
        });
        let why = match (scrub.beyond_repair.is_empty(), &lost) {
            (false, _) => words::margin(scrub),
            (true, Some(_)) => "its parity does not rebuild authentic data there".into(),
            (true, None) => "its parity does not rebuild what its checksums say".into(),
        };
        let message = format!(
            "repaired as far as it can be, with {} left: {why}",
            count(rest.len() as u64, "range")
        );
        let hint = if scrub.is_displaced { words::MOVED } else { SALVAGE };
        Failure::of_kind(FailureKind::Damaged, message).hint(hint).into()
    }

    /// For a file that could only be replaced as a whole, and not by one that holds all that it does.
    fn left_alone(&self, job: &Job, scrub: &Scrub) -> anyhow::Error {
        (scrub.beyond_repair.iter()).for_each(|loss| {
            self.reporter.always(format_args!(
                "{}: beyond repair: {}",
                job.name,
                describe_loss(loss)
            ))
        });
        let why = if scrub.is_displaced {
            "some of its bytes have moved, and a repair in place would write over them"
        } else {
            "it cannot be changed in place here"
        };
        let hint = match scrub.is_repairable() && scrub.extra_len > 0 {
            true => words::advice(scrub, true),
            false if scrub.is_displaced => {
                "`aegisx decrypt --salvage` finds segments that have moved".into()
            }
            false => "-o PATH repairs what it can into a copy".into(),
        };
        Failure::of_kind(FailureKind::Damaged, format!("left as it is: {why}")).hint(hint).into()
    }

    fn announce(&self, job: &Job, before: &Scrub) {
        if !before.damaged.is_empty() || before.framing_is_damaged {
            self.reporter.note(format_args!("{}: repaired: {}", job.name, words::margin(before)));
        }
    }

    fn warn(&self, job: &Job, what: &str) {
        self.reporter.warn(format_args!("{}: {what}", job.name));
    }
}

fn own_parity(job: &Job, input: &Input) -> Result<Own> {
    find(job, input)?.map_err(|lack| {
        let is_there = matches!(lack, Lack::Stranger(_) | Lack::Foreign(_));
        lack.failure(
            if is_there { FailureKind::Damaged } else { FailureKind::Other },
            "not repaired",
        )
    })
}

fn is_read_only(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
}
