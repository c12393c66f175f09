//! Which backends this CPU can run, and the way into their code.

use super::Backend;
#[cfg(target_arch = "aarch64")]
pub(super) use super::arm as native;
use super::mode::{Job, Message};
use super::soft;
#[cfg(target_arch = "x86_64")]
pub(super) use super::x86 as native;

/// The features of this CPU that decide which backends it can run.
pub(crate) fn cpu_features() -> Vec<&'static str> {
    native::cpu_features()
}

/// Code that this CPU can run. `aesni` and `neon` each have two flavours, with and without an
/// optional extension.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flavour {
    Hardware(native::Hardware),
    Soft,
}

impl Flavour {
    /// Best first.
    pub(super) fn detect() -> impl Iterator<Item = Self> {
        let hardware = native::Hardware::detect();
        hardware.map(Self::Hardware).chain([Self::Soft])
    }

    pub(super) fn backend(self) -> Backend {
        match self {
            Self::Hardware(hardware) => hardware.backend(),
            Self::Soft => Backend::Soft,
        }
    }

    #[cfg(test)]
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Hardware(hardware) => hardware.name(),
            Self::Soft => "soft",
        }
    }

    /// Runs all of `messages`, as many at a time as this flavour does best.
    pub(super) fn run(self, job: Job<'_>, mut messages: &mut [Message<'_>]) {
        assert_eq!(job.key.len(), job.cipher.key_len(), "key length");
        for message in &*messages {
            assert_eq!(message.nonce.len(), job.cipher.key_len(), "nonce length");
            assert_eq!(message.data.len(), messages[0].data.len(), "lengths in a batch");
        }
        while !messages.is_empty() {
            let done = match self {
                Self::Hardware(hardware) => hardware.run(job, messages),
                Self::Soft => soft::run(job, messages),
            };
            messages = &mut messages[done..];
        }
    }
}

/// Other architectures have only `soft`.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) mod native {
    use super::{Backend, Job, Message};

    pub mod shield {
        pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
    }

    pub fn cpu_features() -> Vec<&'static str> {
        Vec::new()
    }

    #[derive(Clone, Copy, Debug)]
    pub enum Hardware {}

    impl Hardware {
        pub fn detect() -> impl Iterator<Item = Self> {
            std::iter::empty()
        }

        pub(super) fn backend(self) -> Backend {
            match self {}
        }

        #[cfg(test)]
        pub fn name(self) -> &'static str {
            match self {}
        }

        pub(super) fn run(self, _: Job<'_>, _: &mut [Message<'_>]) -> usize {
            match self {}
        }

        pub fn spin_aes(self, _blocks: u64) {
            match self {}
        }
    }
}
