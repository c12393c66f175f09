//! What every command that uses a key starts with.

use std::sync::Arc;

use anyhow::Result;

use crate::cipher::{Backend, BackendError, Engine};
use crate::cli::args::{BackendName, Speed, backend_from_env};
use crate::cli::credentials::Credentials;
use crate::cli::failure::Failure;
use crate::cli::sys;
use crate::cli::terminal::console::Console;
use crate::format::Header;
use crate::keys::{Search, Stretcher};
use crate::stream::{self, Payload};

pub(super) struct Setup {
    pub engine: Engine,
    pub threads: usize,
    pub stretcher: Stretcher,
}

impl Setup {
    pub fn new(speed: &Speed, kdf_limit: u64, console: &Console) -> Result<Self> {
        let engine = engine(speed.backend, console)?;
        let threads = speed.threads.unwrap_or_else(sys::available_cores);
        let console = console.clone();
        let observer = Arc::new(move |deriving| console.show_deriving(deriving));
        Ok(Self {
            engine,
            threads,
            stretcher: Stretcher { limit: kdf_limit, threads, observer: Some(observer) },
        })
    }

    pub fn search<'a>(&'a self, copies: &'a [Header]) -> Search<'a> {
        Search { copies, engine: self.engine, stretcher: &self.stretcher }
    }

    pub fn unlock(&self, credentials: &Credentials, copies: &[Header]) -> Result<Payload> {
        Ok(Payload::new(self.engine, credentials.unlock(&self.search(copies))?))
    }
}

/// The backend that `--backend` or the environment asks for.
pub(super) fn engine(flag: Option<BackendName>, console: &Console) -> Result<Engine> {
    let name = if flag.is_some() { flag } else { backend_from_env()? };
    match name.unwrap_or(BackendName::Auto) {
        BackendName::Auto => {
            Ok(stream::best_engine(|backend| warn_of_failed_check(backend, console))?)
        }
        BackendName::All => {
            Err(Failure::usage("only `aegisx bench --backend all` takes every backend").into())
        }
        BackendName::One(backend) => Engine::new(backend).map_err(|error| {
            match error {
                BackendError::Unsupported => Failure::usage(format!(
                    "this CPU lacks the instructions of the {backend} backend"
                )),
                BackendError::FailedSelfTest => {
                    Failure::new(format!("the {backend} backend gives wrong answers on this CPU"))
                }
            }
            .hint("--backend auto picks one that works")
            .into()
        }),
    }
}

pub(super) fn warn_of_failed_check(backend: Backend, console: &Console) {
    console.warn(format_args!(
        "the {backend} backend gives wrong answers on this CPU, and is not used"
    ));
}
