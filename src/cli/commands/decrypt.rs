//! `aegisx decrypt`

use std::ops::Range;

use aegisx::{EncryptedFile, Error};
use anyhow::Result;

use super::damage::{self, FINISH_REKEY, describe_ignored, describe_loss, with_recovery_hint};
use super::setup::Setup;
use super::transfer::{Transfer, blame};
use crate::cli::args::{Decrypt, Part};
use crate::cli::credentials::{Credentials, Unlocker};
use crate::cli::failure::{Exit, Failure};
use crate::cli::files::output::Content;
use crate::cli::files::plan::{Direction, Job, Plan};
use crate::cli::jobs;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::count;
use crate::cli::terminal::paste::encrypted_source;

pub(super) fn run(args: Decrypt, console: &Console) -> Result<Exit> {
    let Decrypt { inputs, secrets, destination, part, speed } = args;
    let range = range(&part);
    let takes_whole_name =
        destination.output.is_none() && !(inputs.files.len() <= 1 && inputs.reads_stdin());
    if range.is_some() && takes_whole_name {
        return Err(Failure::usage(
            "--offset and --length need -o, so that a part never takes the whole file's name",
        )
        .into());
    }
    let setup = Setup::new(&speed, secrets.kdf_limit, console)?;
    let mut plan = Plan::to_convert(&inputs, Direction::Decrypt, &destination, console)?;
    let credentials =
        Credentials::load(&secrets.flags(Default::default()), inputs.reads_stdin(), console)?;
    if let Some(range) = &range {
        for job in &mut plan.jobs {
            job.size = job.size.map(|size| size.min(range.end).saturating_sub(range.start));
        }
    }
    let transfer = Transfer::begin(&mut plan, &destination, &credentials, Content::Secret, console);

    let run = Decryption { console, unlocker: credentials.unlocker(setup.decryptor()), transfer };
    jobs::run_all(&plan.jobs, setup.threads, console, |job, threads| {
        if part.salvage { run.salvage(job) } else { run.decrypt(job, range.clone(), threads) }
            .into()
    })
}

fn range(part: &Part) -> Option<Range<u64>> {
    let start = part.offset.or(part.length.and(Some(0)))?;
    Some(start..start.saturating_add(part.length.unwrap_or(u64::MAX)))
}

struct Decryption<'a> {
    console: &'a Console,
    unlocker: Unlocker,
    transfer: Transfer<'a>,
}

impl Decryption<'_> {
    fn decrypt(&self, job: &Job, range: Option<Range<u64>>, threads: usize) -> Result<()> {
        let input = job.open_input()?;
        let mut output = self.transfer.open_output(job)?;
        let decrypt = || {
            let mut file = EncryptedFile::open(encrypted_source(&input, self.console)?)
                .map_err(with_recovery_hint)?;
            damage::unlock(&mut file, &input, &self.unlocker)?;
            file.set_threads(threads);
            match range {
                Some(range) => file.decrypt_range(range, output.sink(), self.console.progress()),
                None => file.decrypt(output.sink(), self.console.progress()),
            }
            .map_err(with_recovery_hint)
        };
        let decrypted = decrypt().map_err(|error| blame(job, output.explain(error)))?;
        if decrypted.headers_differ {
            let differ = Error::HeadersDiffer;
            self.console.warn(format_args!("{}: {differ}\nhint: {FINISH_REKEY}", job.name));
        }
        if self.transfer.removes_inputs() && decrypted.has_other_text {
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
        let mut salvage = || {
            let mut file = EncryptedFile::recover(encrypted_source(&input, self.console)?)?;
            self.unlocker.unlock(&mut file)?;
            anyhow::Ok(file.salvage(output.sink(), self.console.progress())?)
        };
        let salvaged = salvage().map_err(|error| blame(job, output.explain(error)))?;
        self.transfer.complete(job, Some(input), output)?;
        let warn = |what: &str| self.console.warn(format_args!("{}: {what}", job.name));
        if salvaged.met_bad_sector {
            warn("some sectors could not be read");
        }
        if salvaged.padding_kept {
            warn("the length of its padding is lost, so the output may end in extra zeros");
        }
        salvaged.ignored.iter().for_each(|ignored| warn(&describe_ignored(ignored)));
        for loss in &salvaged.lost {
            self.console.always(format_args!("{}: lost {}", job.name, describe_loss(loss)));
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
}
