//! Authenticated encryption on a backend that has been detected and checked.

use std::sync::OnceLock;

use super::flavour::Flavour;
use super::flavour::native::shield::shielded;
use super::mode::{Direction, Message, wipe};
use super::{Backend, Cipher, Family, self_test, tags_match};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BackendError {
    /// This CPU lacks the instructions.
    Unsupported,
    /// This CPU has the instructions, but they gave a wrong answer.
    FailedSelfTest,
}

/// The tag does not match: the data, associated data, nonce or key is not what was sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Forged;

/// Proof that a backend runs on this CPU and has passed its known-answer check.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine(Flavour);

impl Engine {
    /// Detects and checks `backend`, once for each process.
    pub(crate) fn new(backend: Backend) -> Result<Self, BackendError> {
        static VERDICTS: [OnceLock<Result<Engine, BackendError>>; Backend::ALL.len()] =
            [const { OnceLock::new() }; _];
        *VERDICTS[backend as usize].get_or_init(|| {
            let flavour = Flavour::detect().find(|flavour| flavour.backend() == backend);
            Self::check(flavour.ok_or(BackendError::Unsupported)?)
        })
    }

    pub(super) fn check(flavour: Flavour) -> Result<Self, BackendError> {
        if self_test::passes(&|message| flavour.run(message)) {
            Ok(Self(flavour))
        } else {
            Err(BackendError::FailedSelfTest)
        }
    }

    /// The best backend that works. Better ones that fail their check are reported on the way.
    pub(crate) fn auto(on_failed_check: impl FnMut(Backend)) -> Option<Self> {
        Self::first_working(Self::new, on_failed_check)
    }

    pub(super) fn first_working(
        start: impl Fn(Backend) -> Result<Self, BackendError>,
        mut on_failed_check: impl FnMut(Backend),
    ) -> Option<Self> {
        for backend in Backend::ALL {
            match start(backend) {
                Ok(engine) => return Some(engine),
                Err(BackendError::FailedSelfTest) => on_failed_check(backend),
                Err(BackendError::Unsupported) => {}
            }
        }
        None
    }

    pub(crate) fn backend(self) -> Backend {
        self.0.backend()
    }

    /// The member of `family` to use when the user names none.
    ///
    /// On `aesni`, more lanes than its 16 registers hold only add set-up. Elsewhere four are the
    /// fastest or close to it; `neon` has not been timed.
    pub(crate) fn preferred(self, family: Family) -> Cipher {
        match (self.backend(), family) {
            (Backend::Aesni, Family::Aegis128X) => Cipher::Aegis128L,
            (Backend::Aesni, Family::Aegis256X) => Cipher::Aegis256X2,
            (_, Family::Aegis128X) => Cipher::Aegis128X4,
            (_, Family::Aegis256X) => Cipher::Aegis256X4,
        }
    }

    /// Runs the AES rounds that `family` spends on `len` bytes, and nothing else. It returns
    /// whether this backend has instructions for them.
    pub(crate) fn spin_aes(self, family: Family, len: u64) -> bool {
        let Flavour::Hardware(hardware) = self.0 else { return false };
        hardware.spin_aes(family.aes_rounds(len));
        true
    }

    /// Encrypts `data` in place and returns its tag. A key must never seal two messages with
    /// the same nonce.
    ///
    /// # Panics
    ///
    /// If `key` or `nonce` does not have `cipher.key_len()` bytes.
    #[must_use]
    pub(crate) fn seal<const TAG: usize>(
        self,
        cipher: Cipher,
        key: &[u8],
        nonce: &[u8],
        ad: &[u8],
        data: &mut [u8],
    ) -> [u8; TAG] {
        const { assert!(TAG == 16 || TAG == 32, "a tag has 16 or 32 bytes") };
        let mut tag = [0; TAG];
        let direction = Direction::Encrypt;
        shielded(|| self.0.run(Message { cipher, direction, key, nonce, ad, data, tag: &mut tag }));
        tag
    }

    /// Decrypts `data` in place. If `tag` is wrong, `data` is left all zeros.
    ///
    /// # Panics
    ///
    /// If `key` or `nonce` does not have `cipher.key_len()` bytes.
    pub(crate) fn open<const TAG: usize>(
        self,
        cipher: Cipher,
        key: &[u8],
        nonce: &[u8],
        ad: &[u8],
        data: &mut [u8],
        tag: &[u8; TAG],
    ) -> Result<(), Forged> {
        let authentic = shielded(|| {
            let (direction, mut expected) = (Direction::Decrypt, [0; TAG]);
            self.0.run(Message { cipher, direction, key, nonce, ad, data, tag: &mut expected });
            let authentic = tags_match(&expected, tag);
            // For a forged message, this is the tag that would have made it pass.
            wipe(&mut expected);
            authentic
        });
        if authentic.into() {
            Ok(())
        } else {
            wipe(data);
            Err(Forged)
        }
    }
}
