//! Runs a rekey over all its files.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::context::Planner;
use super::keys::RekeyKeys;
use super::links::HardLinks;
use super::options::{Mode, RekeyOptions};
use super::outcome::{RekeyOutcome, Warning};
use super::plan::FilePlan;
use super::request::Request;
use super::survey::Survey;
use crate::credentials::{Credentials, RecipientList};
use crate::mirror_record::Mirrors;
use crate::report::failure;
use crate::select::{Job, KeptTimes, Plan};
use crate::setup::Setup;
use crate::stored::rekey::{FileOptions, FileToRekey, Resigner};

/// Receives what comes of each file.
pub(crate) trait Observer {
    /// The file is about to be changed with these warnings, while the user can still interrupt.
    fn before_change(&mut self, job: &Job, warnings: &[Warning]);

    /// The file is finished. An error from here ends the run.
    fn finished(&mut self, job: &Job, outcome: Result<RekeyOutcome>) -> Result<()>;
}

/// Rekeys the files of `plan`. It fails only for something that concerns them all.
pub(crate) fn run(
    plan: &Plan,
    options: &RekeyOptions,
    setup: &Setup,
    observer: &mut dyn Observer,
) -> Result<()> {
    let (mode, reporter) = (options.mode, &setup.reporter);
    options.companions.check_file_count(plan.jobs.len())?;
    let mut old = Credentials::load(&options.old, false, reporter)?;
    let new = old.load_new(&options.new, reporter)?;
    let names = RecipientList::load_owners(&options.names, false, reporter)?;
    let removals = names.load_named_owners(&options.removals, reporter)?;
    let resigner = (options.signing.as_ref())
        .map(|it| Resigner::load(&it.trust, &it.key, &options.companions, &mut old, reporter))
        .transpose()?;
    // They are counted before the public halves of protected keys join them.
    let listed = new.recipients.keys.iter().collect::<HashSet<_>>().len();
    let keys = &RekeyKeys::new(old, new, &[&names, &removals], mode, options.cost, setup)?;
    let planner = Planner {
        request: Request {
            mode,
            listed,
            new_recipients: keys.new_recipients(),
            removals: removals.keys.iter().map(|key| keys.known.owner(key)).collect(),
            has_names: !names.keys.is_empty(),
            names_no_key: keys.old.has_default_key() && keys.new.keys.is_empty() && listed == 0,
            force: options.force,
        },
        keys,
        survey: Survey::new(&plan.jobs, keys),
        links: HardLinks::of(&plan.jobs),
        resigner,
        is_dry_run: options.dry_run,
    };
    let file_options = FileOptions {
        companions: &options.companions,
        replaces_payload: mode == Mode::Reencrypt,
        force: options.force,
        preserve: options.preserve,
        setup,
    };

    let has_total = mode == Mode::Reencrypt && !options.dry_run;
    reporter.begin_progress("rekeying", plan.total_size().filter(|_| has_total), false);
    if mode.replaces_old_credentials() && keys.old.prompts() {
        // The prompt must be for a file that an interrupted run has not reached. For the first file,
        // the right passphrase would be called wrong.
        planner.survey.old_opens_some_file();
    }
    let kept_times = KeptTimes::of_files(plan, options.preserve, &Mirrors::default());
    let kept_times = if options.dry_run { kept_times } else { kept_times.and_folders(plan) };
    kept_times.tell_how_to_copy(reporter);
    // The files take turns, because two names of one file would find each other's lock.
    for job in &plan.jobs {
        let checked = if options.preserve {
            job.check_preservable()
        } else {
            job.check().map_err(Into::into)
        };
        let file_options = FileOptions { preserve: kept_times.covers(job), ..file_options };
        let outcome = match checked {
            Ok(()) => match rekey_file(job, &planner, file_options, observer) {
                Err(error) if failure::ends_run(&error) => return Err(error),
                outcome => outcome.context(job.name.clone()),
            },
            Err(obstacle) => Err(obstacle),
        };
        observer.finished(job, outcome)?;
    }
    Ok(())
}

fn rekey_file(
    job: &Job,
    planner: &Planner,
    options: FileOptions,
    observer: &mut dyn Observer,
) -> Result<RekeyOutcome> {
    if planner.is_dry_run {
        return Ok(planner.plan(&FileToRekey::read_only(job, options)?)?.outcome);
    }
    let stored = FileToRekey::lock(job, options)?;
    let (mut outcome, written) = {
        let FilePlan { outcome, change } = planner.plan(&stored)?;
        let RekeyOutcome::Done { warnings, .. } = &outcome else { return Ok(outcome) };
        observer.before_change(job, warnings);
        (outcome, stored.write(change)?)
    };
    for lost in stored.commit(written)? {
        outcome.warn(Warning::NotCarriedOver(lost));
    }
    Ok(outcome)
}
