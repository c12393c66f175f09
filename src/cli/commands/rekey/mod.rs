//! `aegisx rekey`

mod locked;
mod receipt;

use aegisx::{Argon2Cost, EncryptedFile, Encryptor, Header, Rekey};
use anyhow::Result;

use self::locked::Locked;
use self::receipt::receipt;
use super::damage::with_recovery_hint;
use super::setup::Setup;
use crate::cli::args::{Rekey as Args, RekeyMode};
use crate::cli::credentials::passphrase::Origin;
use crate::cli::credentials::{Credentials, Unlocker};
use crate::cli::failure::{self, Exit, Failure};
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Replace,
    Add,
    Only,
    Remove(usize),
    Repair,
    Reencrypt,
}

impl Mode {
    fn of(flags: &RekeyMode) -> Self {
        match *flags {
            RekeyMode { add: true, .. } => Self::Add,
            RekeyMode { only: true, .. } => Self::Only,
            RekeyMode { remove_slot: Some(number), .. } => Self::Remove(number.into()),
            RekeyMode { repair: true, .. } => Self::Repair,
            RekeyMode { reencrypt: true, .. } => Self::Reencrypt,
            _ => Self::Replace,
        }
    }
}

pub(super) fn run(args: Args, console: &Console) -> Result<Exit> {
    let Args { inputs, secrets, new, mode, speed, kdf } = args;
    let mode = Mode::of(&mode);
    if inputs.reads_stdin() {
        return Err(Failure::usage("rekey changes files, so it cannot read stdin").into());
    }
    if matches!(mode, Mode::Remove(_)) && (inputs.files.len() > 1 || inputs.recursive) {
        return Err(Failure::usage(
            "--remove-slot takes one file, since each numbers its slots its own way",
        )
        .into());
    }
    let setup = Setup::new(&speed, secrets.kdf_limit, console)?;
    let plan = Plan::to_read(&inputs, console)?;
    let old = Credentials::load(&secrets.flags(Default::default()), false, console)?;
    let new = Credentials::load(&new.flags(), false, console)?;
    let mut encryptor = setup.encryptor(kdf.cost());
    if !matches!(mode, Mode::Remove(_) | Mode::Repair) {
        encryptor = new.encryptor(encryptor)?;
    }
    console.begin_progress(
        "rekeying",
        plan.total_size().filter(|_| mode == Mode::Reencrypt),
        false,
    );

    let old = old.unlocker(setup.decryptor());
    let run = Rekeying { console, setup: &setup, mode, old, new, encryptor, cost: kdf.cost() };
    // One at a time: two names of one file would find each other's lock.
    jobs::run_all(&plan.jobs, 1, console, |job, _| run.file(job).into())
}

struct Rekeying<'a> {
    console: &'a Console,
    setup: &'a Setup,
    mode: Mode,
    old: Unlocker,
    new: Credentials,
    /// With the new credentials, if the mode has any.
    encryptor: Encryptor,
    cost: Argon2Cost,
}

impl Rekeying<'_> {
    fn file(&self, job: &Job) -> Result<()> {
        if let Some(obstacle) = &job.obstacle {
            return Err(obstacle.clone().into());
        }
        let done = Locked::open(job).and_then(|locked| {
            self.change(job, &locked)?;
            for warning in locked.finish()? {
                self.console.warn(format_args!("{}: {warning}", job.name));
            }
            self.console.detail(format_args!("{}: done", job.name));
            Ok(())
        });
        done.map_err(|error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        })
    }

    fn change(&self, job: &Job, locked: &Locked) -> Result<()> {
        let mut file = EncryptedFile::open_to_rekey(locked.file())?;
        if self.mode == Mode::Repair {
            file.prefer_spare();
        }
        let unlocked = self.old.unlock(&mut file);
        let is_refused = unlocked.as_ref().is_err_and(|error| Exit::of(error) == Exit::WrongKey);
        let repeats_itself = unlocked.is_ok() && matches!(self.mode, Mode::Add | Mode::Remove(_));
        if (is_refused || repeats_itself) && self.is_done(locked, &mut file) {
            self.console
                .note(format_args!("{}: an earlier rekey had made this change already", job.name));
            // It may have been cut off halfway through the first copy, which only a credential of
            // that header may mend.
            if !file.has_both_headers()? {
                return Err(Failure::new("one header copy is still bad")
                    .hint("run `aegisx rekey --repair` with a new credential")
                    .into());
            }
            return locked.sync();
        }
        unlocked?;
        let mut rekey = file.rekey().map_err(with_recovery_hint)?;
        if file.headers().len() > 1 && self.mode != Mode::Repair {
            let side = if *file.header() == file.headers()[0] { "before" } else { "after" };
            self.console.warn(format_args!(
                "{}: an earlier rekey was interrupted; this one starts from the slots {side} it",
                job.name
            ));
        }

        match self.mode {
            Mode::Repair if rekey.is_sound() => return locked.sync(),
            Mode::Repair => {}
            Mode::Reencrypt => rekey.reencrypt(&self.encryptor)?,
            _ => self.change_slots(&mut file, &mut rekey)?,
        }
        let receipt = receipt(self.mode, &self.new.recipients, rekey.file_id(), rekey.slots());
        if locked.is_writable() && rekey.fits_in_place() {
            locked.change_in_place(&receipt, || rekey.write_in_place())
        } else {
            locked.rewrite(&receipt, self.setup.bypass, |sink| {
                rekey.copy_to(sink, self.console.progress())
            })
        }
    }

    fn change_slots(&self, file: &mut EncryptedFile, rekey: &mut Rekey) -> Result<()> {
        let dropped = match self.mode {
            Mode::Remove(number) => {
                check_removal(number, file.header(), file.headers())?;
                return Ok(rekey.change_slots(|i| i + 1 != number, &self.encryptor)?);
            }
            Mode::Replace => self.old.opened_slots(file)?,
            mode => vec![mode == Mode::Only; file.header().slots().len()],
        };
        // A key with two slots would outlive the removal of one.
        let renewed = self.new.unlocker_of_keys(self.setup.decryptor()).opened_slots(file)?;
        Ok(rekey.change_slots(|i| !dropped[i] && !renewed[i], &self.encryptor)?)
    }

    /// Whether the same command has run before, and was killed only after it made the change.
    ///
    /// A mistyped old credential must not pass for that. So the new secrets must all open the file,
    /// a passphrase at the cost that is asked for, and either that run left its receipt or no other slot is there.
    fn is_done(&self, locked: &Locked, file: &mut EncryptedFile) -> bool {
        let [header] = file.headers() else { return false };
        let (file_id, slots) = (header.file_id(), header.slots());
        let has_receipt =
            locked.has_receipt(&receipt(self.mode, &self.new.recipients, file_id, slots));
        let would_prompt = self
            .new
            .passphrase
            .as_ref()
            .is_some_and(|source| matches!(source.origin, Origin::Prompt));
        match self.mode {
            Mode::Remove(_) => return has_receipt,
            Mode::Add | Mode::Repair if !has_receipt => return false,
            _ if would_prompt => return false,
            _ => {}
        }
        let Ok(is_new) = self.new.unlocker(self.setup.decryptor()).opened_slots(file) else {
            return false;
        };
        let opens = |key| file.slots_opened_by(&self.setup.decryptor().key(key));
        let has_keys =
            self.new.keys.iter().map(opens).all(|it| it.is_ok_and(|it| it.contains(&true)));
        let mut slots = file.header().slots().iter().zip(&is_new);
        let has_passphrase = self.new.passphrase.is_none()
            || slots.any(|(slot, &is_new)| is_new && slot.cost() == Some(self.cost));
        // Only a receipt shows that a header with these slots came with a new payload.
        let is_evident = self.mode != Mode::Reencrypt
            && self.new.recipients.is_empty()
            && !is_new.contains(&false);
        has_keys && has_passphrase && (has_receipt || is_evident)
    }
}

fn check_removal(number: usize, header: &Header, copies: &[Header]) -> Result<()> {
    let slots = header.slots();
    if copies.first() != Some(header) {
        return Err(Failure::new("its two headers differ, so slot numbers are ambiguous")
            .hint("run `aegisx rekey --repair` first")
            .into());
    }
    if number > slots.len() {
        let has = count(slots.len() as u64, "slot");
        return Err(Failure::usage(format!("there is no slot {number}: it has {has}"))
            .hint("`aegisx inspect` lists them")
            .into());
    }
    if slots.len() == 1 {
        return Err(
            Failure::new("that is its last slot, and nothing would open it any more").into()
        );
    }
    Ok(())
}
