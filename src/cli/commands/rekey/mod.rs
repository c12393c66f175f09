//! `aegisx rekey`

mod locked;

use std::sync::OnceLock;

use anyhow::Result;
use sha2::{Digest, Sha256};

use self::locked::Locked;
use super::decrypt::{with_header_hint, with_recovery_hint};
use super::setup::Setup;
use crate::Encryptor;
use crate::cli::args::{Rekey as Args, RekeyMode};
use crate::cli::credentials::Credentials;
use crate::cli::credentials::passphrase::Origin;
use crate::cli::failure::{self, Exit, Failure};
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::count;
use crate::format::{Fixed, Header, Slot};
use crate::keys::Locks;
use crate::stream::{self, Blocking, Decoded, Opened, Reader, Rekey, Run, Source, Tolerant};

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
    let mut keys_only = Locks::default();
    keys_only.cost = kdf.cost();
    if !matches!(mode, Mode::Remove(_) | Mode::Repair) {
        new.add_keys_to(&mut keys_only, &setup.stretcher)?;
    }
    console.begin_progress(
        "rekeying",
        plan.total_size().filter(|_| mode == Mode::Reencrypt),
        false,
    );

    let run =
        Rekeying { console, setup: &setup, mode, old, new, keys_only, complete: OnceLock::new() };
    // One at a time: two names of one file would find each other's lock.
    jobs::run_all(&plan.jobs, 1, console, |job, _| run.file(job).into())
}

struct Rekeying<'a> {
    console: &'a Console,
    setup: &'a Setup,
    mode: Mode,
    old: Credentials,
    new: Credentials,
    keys_only: Locks,
    /// With the new passphrase, which is not asked for until a file has opened.
    complete: OnceLock<Result<Locks, Failure>>,
}

impl Rekeying<'_> {
    fn file(&self, job: &Job) -> Result<()> {
        if let Some(obstacle) = &job.obstacle {
            return Err(obstacle.clone().into());
        }
        let done = Locked::open(job).and_then(|locked| {
            self.change(job, &locked)?;
            if locked.finish() {
                self.console.warn(format_args!(
                    "{}: it was rewritten, so its other hard links keep the old slots",
                    job.name
                ));
            }
            self.console.detail(format_args!("{}: done", job.name));
            Ok(())
        });
        done.map_err(|error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        })
    }

    fn change(&self, job: &Job, locked: &Locked) -> Result<()> {
        let mut copies = stream::header_copies(&Tolerant::new(locked.binary()), false)?;
        if self.mode == Mode::Repair {
            // The spare is written first, so it is the newer.
            copies.reverse();
        }
        let unlocked = self.setup.unlock(&self.old, &copies);
        let is_refused = unlocked.as_ref().is_err_and(|error| Exit::of(error) == Exit::WrongKey);
        let repeats_itself = unlocked.is_ok() && matches!(self.mode, Mode::Add | Mode::Remove(_));
        if (is_refused || repeats_itself) && self.is_done(locked, &copies)? {
            self.console
                .note(format_args!("{}: an earlier rekey had made this change already", job.name));
            return locked.complete(&copies[0]);
        }
        let payload = unlocked?;
        let rekey = Rekey::begin(&payload, locked.binary()).map_err(with_recovery_hint)?;
        if copies.len() > 1 && self.mode != Mode::Repair {
            let side = if payload.header == copies[0] { "before" } else { "after" };
            self.console.warn(format_args!(
                "{}: an earlier rekey was interrupted; this one starts from the slots {side} it",
                job.name
            ));
        }

        let header = match self.mode {
            Mode::Reencrypt => return self.reencrypt(locked),
            Mode::Repair if rekey.is_sound() => return locked.sync(),
            Mode::Repair => payload.header.clone(),
            _ => rekey.header_for(&self.slots(&payload.header, &copies, &rekey)?)?,
        };
        let receipt = self.receipt(header.fixed, &header.slots);
        if !locked.is_armored() && rekey.fits_in_place(&header) {
            locked.change_in_place(&receipt, || rekey.write_in_place(&header))
        } else {
            locked.rewrite(&receipt, |sink| rekey.copy_to(&header, sink))
        }
    }

    fn slots(&self, header: &Header, copies: &[Header], rekey: &Rekey) -> Result<Vec<Slot>> {
        let search = self.setup.search(std::slice::from_ref(header));
        let dropped = match self.mode {
            Mode::Remove(number) => return without_slot(number, header, copies),
            Mode::Replace => self.old.opened_slots(&search)?,
            mode => vec![mode == Mode::Only; header.slots.len()],
        };
        // A key with two slots would outlive the removal of one.
        let renewed = search.opened_slots(&self.new.keys, &[])?;
        let kept = header
            .slots
            .iter()
            .enumerate()
            .filter(|&(i, _)| !dropped[i] && !renewed[i])
            .map(|(_, slot)| slot.clone());
        Ok(self.locks()?.slots(
            kept.collect(),
            rekey.file_key(),
            header.fixed,
            self.setup.engine,
            &self.setup.stretcher,
        )?)
    }

    /// Stands for this command having produced these slots. It holds nothing secret.
    fn receipt(&self, fixed: Fixed, slots: &[Slot]) -> Vec<u8> {
        let ids: Vec<_> = slots.iter().map(|slot| slot.id).collect();
        Sha256::digest(format!("{:?}", (self.mode, &self.new.recipients, fixed.file_id, ids)))
            .to_vec()
    }

    /// Whether the same command has run before, and was killed only after it made the change.
    ///
    /// A mistyped old credential must not pass for that. So the new secrets must all open the file,
    /// and either that run left its receipt or no other slot is there.
    fn is_done(&self, locked: &Locked, copies: &[Header]) -> Result<bool> {
        let [header] = copies else { return Ok(false) };
        let has_receipt = locked.has_receipt(&self.receipt(header.fixed, &header.slots));
        let would_prompt = self
            .new
            .passphrase
            .as_ref()
            .is_some_and(|source| matches!(source.origin, Origin::Prompt));
        match self.mode {
            Mode::Remove(_) => return Ok(has_receipt),
            Mode::Add | Mode::Repair if !has_receipt => return Ok(false),
            _ if would_prompt => return Ok(false),
            _ => {}
        }
        let is_new = self.new.opened_slots(&self.setup.search(copies)).unwrap_or_default();
        let new_slots = is_new.iter().filter(|&&is_new| is_new).count();
        let new_secrets = self.new.keys.len() + usize::from(self.new.passphrase.is_some());
        // Only a receipt shows that a header with these slots came with a new payload.
        let is_evident = self.mode != Mode::Reencrypt
            && self.new.recipients.is_empty()
            && new_slots == header.slots.len();
        Ok(new_slots >= new_secrets && (has_receipt || is_evident))
    }

    fn reencrypt(&self, locked: &Locked) -> Result<()> {
        let Opened { header, source, .. } =
            stream::open(Source::file(locked.binary())?).map_err(with_header_hint)?;
        let fixed = header.fixed;
        let payload = self.setup.unlock(&self.old, &[header])?;
        let mut encryptor = Encryptor::new()
            .cipher(fixed.cipher)
            .segment_size(fixed.segment_size.plain())
            .pad(fixed.padded);
        encryptor.engine = Some(self.setup.engine);
        encryptor.stretcher = self.setup.stretcher.clone();
        encryptor.locks = self.locks()?.clone();
        let file = encryptor.new_file()?;
        let receipt = self.receipt(file.fixed, &file.slots);
        let plaintext = Source::stream(Blocking(Reader::new(payload, Decoded::Binary(source))?));
        let run =
            Run { threads: self.setup.threads, progress: &mut |bytes| self.console.advance(bytes) };
        locked.rewrite(&receipt, |sink| stream::encrypt(file, plaintext, sink, run).map(drop))
    }

    fn locks(&self) -> Result<&Locks, Failure> {
        let locks = self.complete.get_or_init(|| {
            let mut locks = self.keys_only.clone();
            self.new.add_passphrase_to(&mut locks)?;
            Ok(locks)
        });
        locks.as_ref().map_err(Failure::clone)
    }
}

fn without_slot(number: usize, header: &Header, copies: &[Header]) -> Result<Vec<Slot>> {
    let mut slots = header.slots.clone();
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
    slots.remove(number - 1);
    Ok(slots)
}
