//! Turns the flags and variables for speed into a [`Setup`].

use anyhow::Result;

use crate::cipher::Backend;
use crate::cli::args::{BackendName, IoMode, Speed, backend_from_env, io_from_env};
use crate::error::Error;
use crate::fs::direct::DirectIo;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::setup::Setup;
use crate::sys;

impl Speed {
    pub fn setup(&self, kdf_limit: u64, reporter: &Reporter) -> Result<Setup> {
        let io = if self.io.is_some() { self.io } else { io_from_env()? };
        Ok(Setup {
            direct_io: match io.unwrap_or_default() {
                IoMode::Auto => DirectIo::automatic(self.threads),
                IoMode::Cached => DirectIo::Never,
                IoMode::Direct => DirectIo::Always,
            },
            backend: backend(self.backend, reporter)?,
            threads: self.threads.unwrap_or_else(sys::available_cores),
            kdf_limit,
            reporter: reporter.clone(),
        })
    }
}

/// The backend that `--backend` or the environment asks for.
pub(crate) fn backend(flag: Option<BackendName>, reporter: &Reporter) -> Result<Backend> {
    let name = if flag.is_some() { flag } else { backend_from_env()? };
    match name.unwrap_or(BackendName::Auto) {
        BackendName::Auto => Ok(Backend::best(|backend| warn_of_failed_check(backend, reporter))?),
        BackendName::All => {
            Err(Failure::usage("only `aegisx bench --backend all` takes every backend").into())
        }
        BackendName::One(backend) => backend.check().map(|()| backend).map_err(|error| {
            match error {
                Error::InvalidSettings(_) => Failure::usage(format!(
                    "this CPU lacks the instructions of the {backend} backend"
                )),
                wrong_answers => Failure::of(wrong_answers),
            }
            .hint("--backend auto picks one that works")
            .into()
        }),
    }
}

pub(crate) fn warn_of_failed_check(backend: Backend, reporter: &Reporter) {
    reporter.warn(format_args!(
        "the {backend} backend gives wrong answers on this CPU, and is not used"
    ));
}
