//! Authenticated encryption on a backend that has been detected and checked.

use std::sync::OnceLock;

use subtle::Choice;

use super::flavour::Flavour;
use super::flavour::native::shield::shielded;
use super::mode::{Direction, Job, MAX_COMB, Message, wipe};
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
        if self_test::passes(&|job, messages| flavour.run(job, messages)) {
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
        let job = Job { cipher, direction: Direction::Encrypt, key, ad, tag_len: TAG };
        let mut message = [Message { nonce, data: data.into(), tag: [0; _] }];
        shielded(|| self.0.run(job, &mut message));
        *message[0].tag.first_chunk().expect("a tag fits")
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
        const { assert!(TAG == 16 || TAG == 32, "a tag has 16 or 32 bytes") };
        let job = Job { cipher, direction: Direction::Decrypt, key, ad, tag_len: TAG };
        let mut message = [Message { nonce, data: data.into(), tag: [0; _] }];
        message[0].tag[..TAG].copy_from_slice(tag);
        if self.open_comb(job, &mut message) == 1 { Ok(()) } else { Err(Forged) }
    }

    /// Encrypts messages of one length, several at a time, and gives each its 32-byte tag. They
    /// have no associated data. A key must never seal two messages with the same nonce.
    ///
    /// # Panics
    ///
    /// If the lengths differ, or `key` or a nonce does not have `cipher.key_len()` bytes.
    pub(crate) fn seal_batch(self, cipher: Cipher, key: &[u8], messages: &mut [Message<'_>]) {
        let job = Job { cipher, direction: Direction::Encrypt, key, ad: &[], tag_len: 32 };
        shielded(|| self.0.run(job, messages));
    }

    /// The reverse of [`Self::seal_batch`], which checks the tag that each message comes with. It
    /// returns how many messages are authentic before the first that is not. The output of that one
    /// is left all zeros, and the output of each later one is either zeros or untouched.
    #[must_use]
    pub(crate) fn open_batch(
        self,
        cipher: Cipher,
        key: &[u8],
        messages: &mut [Message<'_>],
    ) -> usize {
        let job = Job { cipher, direction: Direction::Decrypt, key, ad: &[], tag_len: 32 };
        let mut total = 0;
        for comb in messages.chunks_mut(MAX_COMB) {
            let authentic = self.open_comb(job, comb);
            total += authentic;
            if authentic < comb.len() {
                break;
            }
        }
        total
    }

    /// Opens up to `MAX_COMB` messages, and wipes the output of all from the first forged one on.
    fn open_comb(self, job: Job<'_>, messages: &mut [Message<'_>]) -> usize {
        let mut verdicts = [Choice::from(0); MAX_COMB];
        shielded(|| {
            let mut claimed = [[0; 32]; MAX_COMB];
            for (claimed, message) in claimed.iter_mut().zip(&*messages) {
                *claimed = message.tag;
            }
            self.0.run(job, messages);
            for (index, message) in messages.iter_mut().enumerate() {
                // The second half of a short tag is zeros on both sides.
                verdicts[index] = tags_match(&message.tag, &claimed[index]);
                // For a forged message, this is the tag that would have made it pass.
                wipe(&mut message.tag);
            }
        });
        for index in 0..messages.len() {
            if !bool::from(verdicts[index]) {
                messages[index..].iter_mut().for_each(|message| wipe(message.data.get_out()));
                return index;
            }
        }
        messages.len()
    }
}
