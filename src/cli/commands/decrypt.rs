//! `aegisx decrypt`

use anyhow::Result;

use super::setup::Setup;
use super::transfer::{Transfer, blame, mention_terminal_input};
use crate::cli::args::{Decrypt, Part};
use crate::cli::credentials::Credentials;
use crate::cli::failure::{Exit, Failure};
use crate::cli::files::input::Input;
use crate::cli::files::output::{Content, Output};
use crate::cli::files::plan::{Direction, Job, Plan};
use crate::cli::jobs;
use crate::cli::spool;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::count;
use crate::error::Error;
use crate::format::Header;
use crate::stream::{
    self, Copies, Discard, Extent, Loss, Opened, Run, Salvaged, Storage, Tolerant,
};

pub(super) const COPIES_DIFFER: &str =
    "its two headers differ, so a rekey was interrupted and a removed slot may live on";
pub(super) const FINISH_REKEY: &str = "run that rekey again, or `aegisx rekey --repair`";

pub(super) fn run(args: Decrypt, console: &Console) -> Result<Exit> {
    let Decrypt { inputs, secrets, destination, part, speed } = args;
    let extent = extent(&part);
    let takes_whole_name =
        destination.output.is_none() && !(inputs.files.len() <= 1 && inputs.reads_stdin());
    if matches!(extent, Extent::Range(_)) && takes_whole_name {
        return Err(Failure::usage(
            "--offset and --length need -o, so that a part never takes the whole file's name",
        )
        .into());
    }
    let setup = Setup::new(&speed, secrets.kdf_limit, console)?;
    let mut plan = Plan::to_convert(&inputs, Direction::Decrypt, &destination, console)?;
    let credentials =
        Credentials::load(&secrets.flags(Default::default()), inputs.reads_stdin(), console)?;
    if let Extent::Range(range) = &extent {
        for job in &mut plan.jobs {
            job.size = job.size.map(|size| size.min(range.end).saturating_sub(range.start));
        }
    }
    let transfer = Transfer::begin(&mut plan, &destination, &credentials, Content::Secret, console);

    let run = Decryption { console, setup: &setup, credentials, transfer };
    jobs::run_all(&plan.jobs, setup.threads, console, |job, threads| {
        if part.salvage { run.salvage(job) } else { run.decrypt(job, extent.clone(), threads) }
            .into()
    })
}

fn extent(part: &Part) -> Extent {
    if part.offset.is_none() && part.length.is_none() {
        return Extent::Whole;
    }
    let start = part.offset.unwrap_or(0);
    Extent::Range(start..start.saturating_add(part.length.unwrap_or(u64::MAX)))
}

struct Decryption<'a> {
    console: &'a Console,
    setup: &'a Setup,
    credentials: Credentials,
    transfer: Transfer<'a>,
}

impl Decryption<'_> {
    fn decrypt(&self, job: &Job, extent: Extent, threads: usize) -> Result<()> {
        let input = job.open_input()?;
        let mut output = self.transfer.open_output(job)?;
        mention_terminal_input(&input, self.console);
        let mut decrypt = || {
            let (payload, source) = open(&input, self.setup, &self.credentials)?;
            // The input's real size, never a length that it claims.
            output.reserve(job.size.filter(|_| source.storage().is_some()).unwrap_or(0));
            let run = Run { threads, progress: &mut |bytes| self.console.advance(bytes) };
            stream::decrypt(&payload, source, extent.clone(), output.sink(), run)
                .map_err(with_recovery_hint)
        };
        if decrypt().map_err(|error| blame(job, error))? == Copies::Different {
            self.console.warn(format_args!("{}: {COPIES_DIFFER}\nhint: {FINISH_REKEY}", job.name));
        }
        if self.transfer.removes_inputs()
            && holds_other_text(&input).map_err(|error| blame(job, error))?
        {
            self.transfer.complete(job, None, output)?;
            anyhow::bail!(
                "{}: decrypted but not removed, because it holds other text besides the armor",
                job.name
            );
        }
        self.transfer.complete(job, Some(input), output)
    }

    fn salvage(&self, job: &Job) -> Result<()> {
        let input = job.open_input()?;
        let mut output = self.transfer.open_output(job)?;
        let salvaged = self.recover(job, &input, &mut output).map_err(|error| blame(job, error))?;
        self.transfer.complete(job, Some(input), output)?;
        if salvaged.padding_kept {
            self.console.warn(format_args!(
                "{}: the length of its padding is lost, so the output may end in extra zeros",
                job.name
            ));
        }
        if let Some(offset) = salvaged.ignored_from {
            self.console.warn(format_args!(
                "{}: ignored what follows its end, from offset {offset}; that may be another file",
                job.name
            ));
        }
        for loss in &salvaged.lost {
            self.console.always(format_args!("{}: lost {}", job.name, describe(loss)));
        }
        if salvaged.lost.is_empty() {
            return Ok(());
        }
        let ranges = count(salvaged.lost.len() as u64, "range");
        Err(Failure::with_exit(
            Exit::DataLost,
            format!("{}: salvaged to {}, with {ranges} lost", job.name, job.target.name()),
        )
        .into())
    }

    fn recover(&self, job: &Job, input: &Input, output: &mut Output) -> Result<Salvaged> {
        let spooled =
            if input.storage().is_none() { Some(spool::copy_of(input.source()?)?) } else { None };
        let file = Tolerant::new(spooled.as_ref().unwrap_or(&input.file));
        let decoded = spool::decoded(&file)?;
        let storage: &dyn Storage = decoded.as_ref().map_or(&file, |decoded| decoded);

        let copies = stream::header_copies(storage, true)?;
        let mut payload = self.setup.unlock(&self.credentials, &copies)?;
        // The first sector may come from another file, as after an overwrite that was cut short.
        if copies.last().is_some_and(|spare| spare.prefix() != payload.header.prefix())
            && !stream::is_own_header(&payload, storage)?
        {
            payload = self.setup.unlock(&self.credentials, &copies[1..])?;
        }
        let salvaged = stream::salvage(&payload, storage, 0, output.sink(), &mut |bytes| {
            self.console.advance(bytes)
        })?;
        if file.met_bad_sector() {
            self.console.warn(format_args!("{}: some sectors could not be read", job.name));
        }
        Ok(salvaged)
    }
}

/// Whether removing `input` would lose text that stands around its armor.
fn holds_other_text(input: &Input) -> crate::Result<bool> {
    let Some(mut text) = stream::unarmor(&input.file)? else {
        return Ok(false);
    };
    stream::copy(&mut text, &mut Discard)?;
    Ok(text.has_other_text())
}

/// Reads and unlocks the header, with a hint if the spare would do better.
pub(super) fn open<'a>(
    input: &'a Input,
    setup: &Setup,
    credentials: &Credentials,
) -> Result<(stream::Payload, stream::Source<'a>)> {
    let Opened { header, source, .. } = stream::open(input.source()?).map_err(with_header_hint)?;
    let spare_differs = |header: &Header| {
        input.storage().is_some_and(
            |file| matches!(stream::spare_header(file), Ok(Some(spare)) if spare != *header),
        )
    };
    match setup.unlock(credentials, std::slice::from_ref(&header)) {
        Ok(payload) => Ok((payload, source)),
        Err(error)
            if matches!(Exit::of(&error), Exit::WrongKey | Exit::Damaged)
                && spare_differs(&header) =>
        {
            Err(Failure::of(error)
                .hint("its spare header differs, and may open: try `aegisx rekey --repair`")
                .into())
        }
        Err(error) => Err(error),
    }
}

pub(super) fn with_header_hint(error: Error) -> anyhow::Error {
    match error {
        Error::DamagedHeader(_) => Failure::of(error)
            .hint("`aegisx decrypt --salvage` can use the spare header, and `aegisx rekey --repair` can restore this one from it")
            .into(),
        Error::Read(_) | Error::DamagedArmor(_) => with_recovery_hint(error),
        _ => error.into(),
    }
}

pub(super) fn with_recovery_hint(error: Error) -> anyhow::Error {
    let hint = match &error {
        Error::DamagedTrailer(_) => {
            "`aegisx decrypt --salvage` gets the data, and `aegisx rekey --repair` mends the file"
        }
        Error::TrailingBytes => "`aegisx decrypt --salvage` gets the data before them",
        Error::Read(cause) if crate::sys::is_media_error(cause) => {
            "`aegisx decrypt --salvage` reads around bad sectors"
        }
        Error::DamagedSegment { .. } | Error::Truncated(_) | Error::DamagedArmor(_) => {
            "`aegisx decrypt --salvage` recovers every segment that is intact"
        }
        _ => return error.into(),
    };
    Failure::of(error).hint(hint).into()
}

pub(super) fn describe(&Loss { offset, len }: &Loss) -> String {
    match len {
        Some(len @ 1..) => format!("{} at offset {offset}", count(len, "byte")),
        _ => format!("whatever came from offset {offset} on"),
    }
}
