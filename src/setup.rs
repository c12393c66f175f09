//! How a run may use the machine.

use crate::cipher::Backend;
use crate::decryptor::Decryptor;
use crate::encryptor::Encryptor;
use crate::format::Argon2Cost;
use crate::fs::direct::DirectIo;
use crate::report::Reporter;

/// What every run that reads or writes encrypted files starts with.
#[derive(Clone)]
pub(crate) struct Setup {
    pub backend: Backend,
    pub threads: usize,
    pub direct_io: DirectIo,
    /// The most Argon2 memory to accept, in bytes.
    pub kdf_limit: u64,
    pub reporter: Reporter,
}

impl Setup {
    /// With no credential yet.
    pub fn decryptor(&self) -> Decryptor {
        let reporter = self.reporter.clone();
        (Decryptor::new().backend(self.backend).threads(self.threads).kdf_limit(self.kdf_limit))
            .on_kdf(move |deriving| reporter.show_deriving(deriving))
    }

    /// With no credential yet.
    pub fn encryptor(&self, cost: Argon2Cost) -> Encryptor {
        let reporter = self.reporter.clone();
        (Encryptor::new().backend(self.backend).threads(self.threads).kdf_limit(self.kdf_limit))
            .kdf_cost(cost)
            .on_kdf(move |deriving| reporter.show_deriving(deriving))
    }
}
