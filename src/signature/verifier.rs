//! Which signatures a reader accepts.

use std::time::{Duration, SystemTime};

use super::{Label, Signature, Signer, Statement};
use crate::error::{Rejection, Result};
use crate::format::Header;

/// A signature may be dated this far in the future, since clocks differ.
const MAX_AHEAD: Duration = Duration::from_secs(5 * 60);

/// Accepts the signatures of some signers, perhaps only under one label or if they are recent.
///
/// ```no_run
/// use std::fs::File;
/// use std::time::{Duration, SystemTime};
///
/// use aegisx::{Decryptor, EncryptedFile, Signature, Signer, Source, Verifier};
///
/// # fn restore(decryptor: &Decryptor) -> Result<(), Box<dyn std::error::Error>> {
/// let verifier = Verifier::new(Signer::read_file(File::open("web1.pub")?)?)
///     .label("web1/etc".parse()?)
///     .max_age(Duration::from_hours(36));
///
/// let stored = File::open("etc.aegisx")?;
/// let mut file = EncryptedFile::open(Source::storage(&stored)?)?;
/// let signature = Signature::read(File::open("etc.aegisx.sig")?)?;
/// let claim = verifier.accept(&signature, file.header(), SystemTime::now())?;
///
/// let mut file = file.unlock(decryptor)?;
/// let verified = file.verify_first(Some(claim.statement.digest()), drop)?;
/// verified.decrypt(&mut std::io::stdout(), drop)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Verifier {
    signers: Vec<Signer>,
    label: Option<Label>,
    max_age: Option<Duration>,
}

/// What an accepted signer says of a file. **The file has yet to be shown to have that digest**, by
/// [`verify_digest`] or [`verify_first`].
///
/// [`verify_digest`]: crate::UnlockedFile::verify_digest
/// [`verify_first`]: crate::UnlockedFile::verify_first
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "the file has not been held against the digest"]
pub struct Claim {
    /// Who signed the statement.
    pub signer: Signer,
    /// The digest, the time and the label that were signed.
    pub statement: Statement,
}

impl Verifier {
    /// Accepts any one of `signers`, under any label and at any age.
    pub fn new(signers: Vec<Signer>) -> Self {
        Self { signers, label: None, max_age: None }
    }

    /// Requires exactly this label.
    pub fn label(self, label: Label) -> Self {
        Self { label: Some(label), ..self }
    }

    /// Refuses a signature that is older than this.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// Checks all that needs no more of the file than its `header`. A time that is over five minutes
    /// after `now` is always refused.
    ///
    /// # Errors
    ///
    /// [`Error::Signature`](crate::Error::Signature), and
    /// [`Error::Unsupported`](crate::Error::Unsupported) if the signature holds but has other lines.
    pub fn accept(&self, signature: &Signature, header: &Header, now: SystemTime) -> Result<Claim> {
        let (signer, statement) = signature.open(&self.signers)?;
        statement.digest().check_header(header)?;
        if self.label.is_some() && self.label.as_ref() != statement.label() {
            let found = statement.label().map(|label| label.as_str().to_owned());
            return Err(Rejection::OtherLabel(found).into());
        }
        let time = statement.time();
        match now.duration_since(time).map(|age| Duration::from_secs(age.as_secs())) {
            Ok(age) if self.max_age.is_some_and(|most| age > most) => {
                Err(Rejection::TooOld { time, age }.into())
            }
            Err(ahead) if ahead.duration() > MAX_AHEAD => {
                Err(Rejection::FromFuture { time }.into())
            }
            _ => Ok(Claim { signer: signer.clone(), statement }),
        }
    }
}
