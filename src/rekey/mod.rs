//! `aegisx rekey`
//!
//! For each file, `decide` works out the change in memory, `account` says whose slots it touches, and
//! `rules` refuses it if the user cannot have meant it. Only [`Rekeying::write`] then touches the file.

mod account;
mod companions;
mod decide;
mod links;
mod own_key;
pub(crate) mod owners;
mod report;
mod request;
mod resume;
mod rules;
mod signing;
pub(crate) mod slot_id;
mod words;

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::Result;

use self::companions::Companions;
use self::decide::{Change, Decision, Subject};
use self::links::Links;
use self::owners::Roster;
use self::report::{Outcome, Report};
use self::request::{Mode, Request};
use self::resume::Survey;
use self::signing::Signing;
use crate::cli::args::{self, Rekey as Args, RekeyMode};
use crate::companion::Kind;
use crate::credentials::{Credentials, RecipientList, Unlocker};
use crate::encryptor::Encryptor;
use crate::error::Error;
use crate::format::Argon2Cost;
use crate::fs::locked::{Locked, Rewriting, open_to_look};
use crate::fs::staged::{Durability, Staged};
use crate::keys::{Recipient, SecretKey};
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::select::plan::{Job, Plan};
use crate::setup::Setup;
use crate::stored::damage::with_recovery_hint;
use crate::stored::trust::Trust;

const KEEP_BOTH: &str = "keep both the old and the new credentials, and run the same command again";
const REWRITING: Rewriting = Rewriting { links_keep: "the old slots", if_unsynced: KEEP_BOTH };

fn mode_of(flags: &RekeyMode, removals: &[Recipient]) -> Mode {
    match *flags {
        RekeyMode { add: true, .. } => Mode::Add,
        RekeyMode { only: true, .. } => Mode::Only,
        RekeyMode { remove_slot: Some(id), .. } => Mode::RemoveSlot(id),
        RekeyMode { repair: true, .. } => Mode::Repair,
        RekeyMode { reencrypt: true, .. } => Mode::Reencrypt,
        _ if !removals.is_empty() => Mode::RemoveRecipients,
        _ => Mode::Replace,
    }
}

pub(crate) fn run(args: Args, reporter: &Reporter) -> Result<()> {
    let Args {
        inputs,
        force,
        preserve,
        secrets,
        new,
        mode,
        removals,
        reporting,
        signing_key,
        trust,
        parity,
        speed,
        kdf,
    } = args;
    if inputs.reads_stdin() {
        return Err(Failure::usage("rekey changes files, so it cannot read stdin").into());
    }
    if signing_key.is_some() && !mode.reencrypt {
        return Err(Failure::usage("--signing-key needs --reencrypt")
            .hint("any other rekey leaves the signature valid")
            .into());
    }
    if mode.remove_slot.is_some() && inputs.may_be_many() {
        return Err(Failure::usage(
            "--remove-slot takes one file, since the slots of each have ids of their own",
        )
        .hint("--remove-recipient takes many")
        .into());
    }
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let mut plan = Plan::to_read(&inputs, reporter)?;
    plan.preserve(preserve);
    plan.name_companion(Kind::Parity, parity.parity_file)?;
    let mut old = Credentials::load(&secrets.options(Default::default())?, false, reporter)?;
    let load = |options| RecipientList::load_owners(&options, false, reporter);
    let mut new = old.load_new(&new.flags(), reporter)?;
    let (removals, names) = (load(removals.options())?, load(reporting.names())?);
    let trust = Trust::load(trust, &mut plan, &mut old, false)?;
    let notary =
        old.notary(args::Signing { signing_key, ..Default::default() }, false, reporter)?;
    let mode = mode_of(&mode, &removals.keys);
    // Counted before the public halves of protected keys join them.
    let listed = new.recipients.keys.iter().collect::<HashSet<_>>().len();
    let mut encryptor = setup.encryptor(kdf.cost());
    if mode.takes_new_credentials() {
        let is_of_plugin =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Error::Plugin { .. }));
        match new.encryptor(encryptor.clone()) {
            // Whoever has a slot already keeps it, and their plugin need not be installed.
            Err(error) if matches!(mode, Mode::Add | Mode::Replace) && is_of_plugin(&error) => {}
            checked => encryptor = checked?,
        }
    }
    let has_total = mode == Mode::Reencrypt && !reporting.dry_run;
    reporter.begin_progress("rekeying", plan.total_size().filter(|_| has_total), false);

    let halves = new.keys.iter().filter_map(SecretKey::recipient);
    let encryptor_of_keys = new.encryptor_of_keys(setup.encryptor(kdf.cost()));
    let run = Rekeying {
        reporter,
        is_dry: reporting.dry_run,
        roster: Roster::new(&old, Some(&new), &[&names, &removals], &setup),
        survey: RefCell::new(Survey::of(&plan.jobs)),
        links: Links::of(&plan.jobs),
        unlocker: old.unlocker(setup.decryptor()),
        request: Request {
            mode,
            listed,
            new_recipients: new.recipients.keys.iter().cloned().chain(halves).collect(),
            removals: removals.keys,
            has_names: !names.keys.is_empty(),
            force,
        },
        signing: trust.zip(notary).map(|(trust, notary)| Signing { trust, notary }),
        encryptor,
        encryptor_with_passphrase: new.with_passphrase(encryptor_of_keys.clone()),
        encryptor_of_keys,
        cost: kdf.cost(),
        old,
        new,
        setup,
    };
    if mode.replaces_opener() && resume::prompts(&run.old) {
        // An interrupted run leaves the last files as they were. Asked about the first, the right
        // passphrase would be called wrong.
        run.old_opens_some_file();
    }
    let _unlocked = (!reporting.dry_run).then(|| plan.unlock_folders());
    run.all(&plan.jobs, Report::new(reporter, &reporting, mode))
}

struct Rekeying<'a> {
    reporter: &'a Reporter,
    setup: Setup,
    request: Request,
    is_dry: bool,
    roster: Roster,
    survey: RefCell<Survey<'a>>,
    links: Links<'a>,
    old: Credentials,
    /// With the old credentials.
    unlocker: Unlocker,
    new: Credentials,
    signing: Option<Signing>,
    /// With all the new credentials, in the modes that make every slot anew.
    encryptor: Encryptor,
    /// With those but for what a file may have already: the passphrase, and plugins' identities.
    encryptor_of_keys: Encryptor,
    /// That with the passphrase. It is kept, so that the passphrase is stretched once.
    encryptor_with_passphrase: Encryptor,
    cost: Argon2Cost,
}

impl Rekeying<'_> {
    /// One at a time: two names of one file would find each other's lock.
    fn all(&self, jobs: &[Job], mut report: Report) -> Result<()> {
        let ended = jobs.iter().try_for_each(|job| {
            let outcome = self.file(job, &mut report);
            report.add(job, outcome)
        });
        report.finish(ended)
    }

    fn file(&self, job: &Job, report: &mut Report) -> Result<Outcome<'_>> {
        if let Some(obstacle) = &job.obstacle {
            return Err(obstacle.clone().into());
        }
        let outcome = if self.is_dry { self.foresee(job) } else { self.change(job, report) };
        outcome.map_err(|error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        })
    }

    fn foresee(&self, job: &Job) -> Result<Outcome<'_>> {
        let handle = &open_to_look(job)?;
        let companions = &Companions::of(job, handle, &self.request, self.reporter)?;
        let decision = self.decide(&Subject { job, handle, is_writable: true, companions });
        Ok(decision.map_err(|error| companions.explain(error))?.outcome)
    }

    fn change(&self, job: &Job, report: &mut Report) -> Result<Outcome<'_>> {
        let locked = Locked::open(job)?;
        signing::settle(job, locked.file())?;
        let companions = &Companions::of(job, locked.file(), &self.request, self.reporter)?;
        let (mut outcome, replacement) = {
            let (handle, is_writable) = (locked.file(), locked.is_writable());
            let decision = self.decide(&Subject { job, handle, is_writable, companions });
            let Decision { outcome, change } = decision.map_err(|it| companions.explain(it))?;
            report.warn_ahead(job, &outcome);
            let replacement = match (&outcome, change) {
                (Outcome::Refused(_), _) => None,
                (_, Some(change)) => self.write(&locked, change, companions)?,
                (_, None) => {
                    companions.save_header_of(handle)?;
                    locked.sync().map(|()| None)?
                }
            };
            (outcome, replacement)
        };
        if let Some(staged) = replacement {
            outcome.warn_of(locked.rewrite(staged, &REWRITING)?);
            if self.signing.is_some() {
                signing::settle(job, Locked::open(job)?.file())?;
            } else if self.request.mode == Mode::Reencrypt {
                companions.remove_signatures()?;
            }
        }
        Ok(outcome)
    }

    /// The one place where a new header is about to be written. Until here, nothing has changed.
    /// Returns the file's replacement, unless it was changed in place.
    fn write(
        &self,
        locked: &Locked,
        Change { rekey, is_in_place, is_armored, checked }: Change,
        companions: &Companions,
    ) -> Result<Option<Staged>> {
        let header = rekey.header().cloned();
        if let Some(header) = header.as_ref().filter(|_| is_in_place) {
            companions.save_header(header, true)?;
            let write = || {
                Ok(rekey.write_in_place().map_err(|error| Failure::of(error).hint(KEEP_BOTH))?)
            };
            return locked.change_in_place(write).map(|()| None);
        }
        let mut staged = locked.stage(self.setup.bypass)?;
        let progress = self.reporter.progress();
        let copied = match &checked {
            Some(checked) => rekey.copy_verified_to(&checked.file, &mut staged, progress).map(Some),
            None => rekey.copy_to(&mut staged, progress).map(|()| None),
        };
        let digest = copied.map_err(|error| companions.explain(with_recovery_hint(error)))?;
        if companions.has_parity() {
            // A full disk should show before the old file's parity is given up.
            staged.settle(Durability::Synced)?;
        }
        if let Some((checked, digest)) = checked.zip(digest) {
            checked.sign(digest, &companions.signatures)?;
        }
        if header.is_none() {
            companions.remove_undo_files(locked)?;
        }
        match header {
            Some(header) => companions.save_header(&header, false)?,
            None if is_armored => companions.remove_parity(locked)?,
            None => companions.make_parity_anew(locked, staged.file(), self.setup.threads)?,
        }
        Ok(Some(staged))
    }
}
