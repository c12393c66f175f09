//! `aegisx rekey`

use std::fs::{self, File, OpenOptions, TryLockError};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::decrypt::{self, with_recovery_hint};
use super::setup::Setup;
use crate::Encryptor;
use crate::cli::args::{Rekey as Args, RekeyMode};
use crate::cli::console::Console;
use crate::cli::credentials::Credentials;
use crate::cli::failure::{self, Exit, Failure};
use crate::cli::input;
use crate::cli::jobs;
use crate::cli::names::count;
use crate::cli::passphrase::Origin;
use crate::cli::plan::{Job, Plan};
use crate::cli::staged::{Staged, folder_of};
use crate::format::{Header, Slot};
use crate::keys::Locks;
use crate::stream::armor::ArmorSink;
use crate::stream::{self, Blocking, Decoded, Payload, Reader, Rekey, Run, Sink, Source};
use crate::sys::{self, Access, FileId};

#[derive(Clone, Copy, PartialEq, Eq)]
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
        let change = || {
            let locked = Locked::open(job)?;
            let decoded = locked.unarmored()?;
            let (binary, armored) = (decoded.as_ref().unwrap_or(&locked.file), decoded.is_some());
            let renamed = match self.mode {
                Mode::Reencrypt => self.reencrypt(&locked, binary, armored).map(|()| true)?,
                _ => self.change_slots(job, &locked, binary, armored)?,
            };
            if renamed && locked.has_other_names {
                self.console.warn(format_args!(
                    "{}: it was rewritten, so its other hard links keep the old slots",
                    job.name
                ));
            }
            self.console.detail(format_args!(
                "{}: {}",
                job.name,
                if renamed { "rewritten" } else { "done in place" }
            ));
            Ok(())
        };
        change().map_err(|error| {
            if failure::ends_run(&error) { error } else { error.context(job.name.clone()) }
        })
    }

    /// Says whether the file was rewritten.
    fn change_slots(
        &self,
        job: &Job,
        locked: &Locked,
        binary: &File,
        armored: bool,
    ) -> Result<bool> {
        let mut copies = stream::header_copies(binary, false)?;
        if self.mode == Mode::Repair {
            // The spare is written first, so it is the newer.
            copies.reverse();
        }
        let (payload, mode) = match self.setup.unlock(&self.old, &copies) {
            Err(refusal) if Exit::of(&refusal) == Exit::WrongKey => {
                let payload = self.already_done(&copies)?.ok_or(refusal)?;
                self.console.note(format_args!("{}: it has the new credentials already", job.name));
                (payload, Mode::Repair)
            }
            payload => (payload?, self.mode),
        };
        let rekey = Rekey::begin(&payload, binary).map_err(with_recovery_hint)?;
        if mode == Mode::Repair && rekey.is_sound() {
            // An earlier run may have been killed just before its last sync.
            locked.file.sync_all()?;
            sys::sync_folder(folder_of(&locked.path))?;
            return Ok(false);
        }
        let header = match mode {
            Mode::Repair => payload.header.clone(),
            _ => rekey.header_for(&self.slots(&payload.header, &copies, &rekey)?)?,
        };
        if !armored && rekey.fits_in_place(&header) {
            rekey.write_in_place(&header)?;
            return Ok(false);
        }
        locked.rewrite(armored, |sink| rekey.copy_to(&header, sink))?;
        Ok(true)
    }

    fn slots(&self, header: &Header, copies: &[Header], rekey: &Rekey) -> Result<Vec<Slot>> {
        let mut kept = header.slots.clone();
        match self.mode {
            Mode::Remove(number) => return without_slot(number, header, copies),
            Mode::Only => kept.clear(),
            Mode::Replace => {
                let mut opened = self
                    .old
                    .opened_slots(&self.setup.search(std::slice::from_ref(header)))?
                    .into_iter();
                kept.retain(|_| opened.next() != Some(true));
            }
            _ => {}
        }
        Ok(self.locks()?.slots(
            kept,
            rekey.file_key(),
            header.fixed,
            self.setup.engine,
            &self.setup.stretcher,
        )?)
    }

    /// The file, if an earlier run that was killed got as far as dropping the old credential.
    ///
    /// A mistyped old credential must not pass for that, so every slot that it might have been
    /// meant for has to be one of the new ones.
    fn already_done(&self, copies: &[Header]) -> Result<Option<Payload>> {
        let would_prompt = self
            .new
            .passphrase
            .as_ref()
            .is_some_and(|source| matches!(source.origin, Origin::Prompt));
        if !matches!(self.mode, Mode::Replace | Mode::Only) || would_prompt || copies.len() > 1 {
            return Ok(None);
        }
        let Ok(payload) = self.setup.unlock(&self.new, copies) else {
            return Ok(None);
        };
        let is_new = self.new.opened_slots(&self.setup.search(copies))?;
        let all_new_are_there = self.new.recipients.is_empty()
            && is_new.iter().filter(|&&new| new).count() >= self.locks()?.len();
        let may_be_old = |slot: &Slot| {
            self.mode == Mode::Only
                || self.old.passphrase.is_some() && slot.argon2().is_some()
                || self
                    .old
                    .keys
                    .iter()
                    .any(|key| slot.known_type() == Some(key.key_type().slot_type()))
        };
        let old_slot_left = payload
            .header
            .slots
            .iter()
            .zip(is_new)
            .any(|(slot, is_new)| !is_new && may_be_old(slot));
        Ok((all_new_are_there && !old_slot_left).then_some(payload))
    }

    fn reencrypt(&self, locked: &Locked, binary: &File, armored: bool) -> Result<()> {
        let stream::Opened { header, source, .. } =
            stream::open(Source::file(binary)?).map_err(decrypt::with_header_hint)?;
        let fixed = header.fixed;
        let payload = self.setup.unlock(&self.old, &[header])?;
        Rekey::begin(&payload, binary).map_err(with_recovery_hint)?;

        let mut encryptor = Encryptor::new()
            .cipher(fixed.cipher)
            .segment_size(fixed.segment_size.plain())
            .pad(fixed.padded);
        (encryptor.engine, encryptor.stretcher, encryptor.locks) =
            (Some(self.setup.engine), self.setup.stretcher.clone(), self.locks()?.clone());
        let file = encryptor.new_file()?;
        let plaintext = Source::stream(Blocking(Reader::new(payload, Decoded::Binary(source))?));
        let run =
            Run { threads: self.setup.threads, progress: &mut |bytes| self.console.advance(bytes) };
        locked.rewrite(armored, |sink| stream::encrypt(file, plaintext, sink, run).map(drop))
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

/// A file that no other rekey can change.
struct Locked {
    file: File,
    /// With symlinks resolved, so that a rewrite replaces the file and not a link to it.
    path: PathBuf,
    has_other_names: bool,
}

impl Locked {
    fn open(job: &Job) -> Result<Self> {
        let busy = || {
            Failure::new("another rekey has it locked").hint("try again when that one has finished")
        };
        let path = job
            .path
            .as_ref()
            .filter(|_| job.size.is_some())
            .context("rekey changes only regular files")?;
        let path = fs::canonicalize(path)?;
        let file = OpenOptions::new().read(true).write(true).open(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy().into()),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot be locked"),
            Ok(()) => {}
        }
        // The other one may have renamed a new file over this one, and gone, since the open.
        let metadata = file.metadata()?;
        if FileId::of(&metadata, Some(&path)) != FileId::of(&fs::metadata(&path)?, Some(&path)) {
            return Err(busy().into());
        }
        Ok(Self { file, path, has_other_names: sys::link_count(&metadata) > 1 })
    }

    /// The binary form, if the file is armored.
    fn unarmored(&self) -> Result<Option<File>> {
        let Some(mut text) = stream::unarmor(&self.file)? else {
            return Ok(None);
        };
        match input::spool(&mut text)? {
            (_, Some(damage)) => Err(with_recovery_hint(damage)),
            _ if text.has_other_text() => Err(Failure::new(
                "it holds other text besides the armor, which rewriting it would lose",
            )
            .hint("save the armor in a file of its own")
            .into()),
            (decoded, None) => Ok(Some(decoded)),
        }
    }

    /// Replaces the file with what `write` gives.
    fn rewrite(
        &self,
        armor: bool,
        write: impl FnOnce(&mut (dyn Sink + Send)) -> crate::Result<()>,
    ) -> Result<()> {
        let mut staged = Staged::create(&self.path, Access::Owner)?;
        write(&mut ArmorSink::new(&mut staged, armor)).map_err(with_recovery_hint)?;
        sys::copy_access(&self.file.metadata()?, &staged.file)?;
        Ok(staged.commit(true, true)?)
    }
}
