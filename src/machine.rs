//! The cipher backend and the number of threads that an encryptor or a decryptor uses.

use crate::cipher::{self, Backend, BackendError, Cipher, Engine, Family};
use crate::error::{Error, Result};
use crate::sys;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    /// None stands for the best one that works.
    pub backend: Option<Backend>,
    pub threads: usize,
}

impl Default for Machine {
    fn default() -> Self {
        Self { backend: None, threads: sys::available_cores() }
    }
}

impl Machine {
    pub fn engine(self) -> Result<Engine> {
        self.backend.map_or_else(|| Backend::best(drop), Ok)?.engine()
    }
}

impl Backend {
    /// Every backend, the best first. This CPU may lack some.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    /// The best backend that works. Better ones that fail their check are reported on the way.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if none works.
    pub fn best(on_failed_check: impl FnMut(Self)) -> Result<Self> {
        let none =
            || Error::Unavailable("no cipher backend passes its self-test on this CPU".into());
        Engine::auto(on_failed_check).map(Engine::backend).ok_or_else(none)
    }

    /// Checks that this CPU has the instructions, and that they give known answers.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidSettings`] if it lacks them, and [`Error::Unavailable`] for a wrong answer.
    pub fn check(self) -> Result<()> {
        self.engine().map(drop)
    }

    /// The member of `family` that suits this backend.
    ///
    /// # Errors
    ///
    /// Those of [`Self::check`].
    pub fn preferred(self, family: Family) -> Result<Cipher> {
        Ok(self.engine()?.preferred(family))
    }

    /// The features of this CPU that decide which backends it can run.
    pub fn cpu_features() -> Vec<&'static str> {
        cipher::cpu_features()
    }

    pub(crate) fn engine(self) -> Result<Engine> {
        Engine::new(self).map_err(|error| match error {
            BackendError::Unsupported => {
                Error::InvalidSettings("this CPU lacks the instructions of that backend")
            }
            BackendError::FailedSelfTest => {
                Error::Unavailable(format!("the {self} backend gives wrong answers on this CPU"))
            }
        })
    }
}
