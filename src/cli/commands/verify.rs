//! `aegisx verify`

use anyhow::Result;
use serde_json::json;

use super::decrypt::{self, COPIES_DIFFER, FINISH_REKEY, describe, with_recovery_hint};
use super::setup::Setup;
use super::transfer::{blame, mention_terminal_input};
use crate::cli::args::Verify;
use crate::cli::credentials::Credentials;
use crate::cli::failure::{self, Exit, Failure};
use crate::cli::files::input::Input;
use crate::cli::files::plan::{Job, Plan};
use crate::cli::jobs::{self, Outcome};
use crate::cli::spool;
use crate::cli::terminal::console::Console;
use crate::error::Error;
use crate::stream::{self, Copies, Discard, Extent, Loss, Payload, Run, Storage, Tolerant};

pub(super) fn run(args: Verify, console: &Console) -> Result<Exit> {
    let Verify { inputs, quick, json, secrets, speed } = args;
    let setup = Setup::new(&speed, secrets.kdf_limit, console)?;
    let plan = Plan::to_read(&inputs, console)?;
    let credentials =
        Credentials::load(&secrets.flags(Default::default()), inputs.reads_stdin(), console)?;
    console.begin_progress("verifying", plan.total_size().filter(|_| !quick), false);

    let run = Verification { console, setup: &setup, credentials, quick };
    jobs::run_all(&plan.jobs, setup.threads, console, |job, threads| {
        let mut damaged = Vec::new();
        let result = job.open_input().and_then(|input| {
            run.verify(&input, threads, &mut damaged).map_err(|error| blame(job, error))
        });
        if result.is_ok() {
            console.detail(format_args!("{}: ok", job.name));
        }
        let report =
            if json { json_report(job, &result, &damaged) } else { text_report(job, &damaged) };
        Outcome { report, result }
    })
}

struct Verification<'a> {
    console: &'a Console,
    setup: &'a Setup,
    credentials: Credentials,
    quick: bool,
}

impl Verification<'_> {
    fn verify(&self, input: &Input, threads: usize, damaged: &mut Vec<Loss>) -> Result<()> {
        mention_terminal_input(input, self.console);
        let (payload, source) =
            decrypt::open(input, self.setup, &self.credentials).inspect_err(|error| {
                // A failure of any other kind may be a bad sector.
                if matches!(Exit::of(error), Exit::Damaged | Exit::Failure) && !self.quick {
                    *damaged = self.scan_by_spare(input).unwrap_or_default();
                }
            })?;

        let mut proven = 0;
        let mut progress = |bytes| {
            proven += bytes;
            self.console.advance(bytes);
        };
        let extent = if self.quick { Extent::End } else { Extent::Whole };
        match stream::decrypt(
            &payload,
            source,
            extent,
            &mut Discard,
            Run { threads, progress: &mut progress },
        ) {
            Ok(Copies::Same) => Ok(()),
            Ok(Copies::Different) => {
                Err(Failure::with_exit(Exit::Damaged, COPIES_DIFFER).hint(FINISH_REKEY).into())
            }
            Err(error) => {
                let unreadable =
                    matches!(&error, Error::Read(cause) if crate::sys::is_media_error(cause));
                if (error.is_damage() || unreadable) && !self.quick {
                    *damaged = self.damage_after(proven, &payload, input, &error)?;
                }
                Err(with_recovery_hint(error))
            }
        }
    }

    fn damage_after(
        &self,
        proven: u64,
        payload: &Payload,
        input: &Input,
        error: &Error,
    ) -> Result<Vec<Loss>> {
        let Some(file) = input.storage() else {
            // A pipe cannot be searched, so all that is known is where the good data stops.
            let data_is_whole = matches!(error, Error::TrailingBytes | Error::DamagedTrailer(_));
            return Ok(if data_is_whole {
                Vec::new()
            } else {
                vec![Loss { offset: proven, len: None }]
            });
        };
        let first = payload.header.fixed.segment_size.index_of(proven);
        let file = Tolerant::new(file);
        match spool::decoded(&file)? {
            Some(decoded) => self.scan(payload, &decoded, first),
            None => self.scan(payload, &file, first),
        }
    }

    /// With the first header gone, the spare can still show what else is.
    fn scan_by_spare(&self, input: &Input) -> Option<Vec<Loss>> {
        let file = Tolerant::new(input.storage()?);
        let payload =
            self.setup.unlock(&self.credentials, &[stream::spare_header(&file).ok()??]).ok()?;
        self.scan(&payload, &file, 0).ok()
    }

    fn scan(&self, payload: &Payload, storage: &dyn Storage, first: u64) -> Result<Vec<Loss>> {
        Ok(stream::salvage(payload, storage, first, &mut Discard, &mut |bytes| {
            self.console.advance(bytes)
        })?
        .lost)
    }
}

fn text_report(job: &Job, damaged: &[Loss]) -> String {
    damaged.iter().map(|loss| format!("{}: damaged: {}\n", job.name, describe(loss))).collect()
}

fn json_report(job: &Job, result: &Result<()>, damaged: &[Loss]) -> String {
    let damaged: Vec<_> =
        damaged.iter().map(|loss| json!({ "offset": loss.offset, "length": loss.len })).collect();
    let error = result.as_ref().err().map(failure::message);
    format!(
        "{}\n",
        json!({ "file": job.json_name(), "ok": result.is_ok(), "error": error, "damaged": damaged })
    )
}
