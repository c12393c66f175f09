//! The library's one error type.

mod other_tool;
mod plugin;
mod rejection;

use std::io;

pub use self::other_tool::OtherTool;
pub use self::plugin::PluginFault;
pub use self::rejection::Rejection;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. No message ever holds a secret.
///
/// [`Reader`](crate::Reader) and [`Writer`](crate::Writer) must return [`io::Error`], so they wrap
/// this type in one; [`io::Error::downcast`] gives it back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input could not be read.
    #[error("read failed")]
    Read(#[source] io::Error),

    /// The output could not be written.
    #[error("write failed")]
    Write(#[source] io::Error),

    /// The input got shorter while it was being read.
    #[error("the file shrank while it was being read")]
    InputShrank,

    /// The input changed between the pass that checked it and the one that was to release it.
    #[error("the file changed after it was checked")]
    InputChanged,

    /// A signature does not vouch for the file.
    #[error(transparent)]
    Signature(#[from] Rejection),

    /// No credential that was given opens the file.
    #[error("{0}")]
    WrongKey(String),

    /// The input is something else. The text says what, if that is known.
    #[error("not an aegisx file{}", .0.map(|what| format!(": {what}")).unwrap_or_default())]
    NotAegisx(Option<&'static str>),

    /// The input is not an aegisx file, because another tool has encrypted it.
    #[error("not an aegisx file: {0}")]
    EncryptedByOtherTool(OtherTool),

    /// The header is damaged or forged.
    #[error("damaged header: {0}")]
    DamagedHeader(&'static str),

    /// Neither header copy is sound, and no slot that is left of them opens.
    #[error(
        "damaged header: both copies are damaged, and no slot that is left of them opens{}",
        .next_file.map(|offset| format!("; another file starts at offset {offset}")).unwrap_or_default()
    )]
    #[non_exhaustive]
    LostHeaders {
        /// Where another file starts in the input, if one does.
        next_file: Option<u64>,
    },

    /// A segment is damaged, forged or out of place.
    #[error("damaged segment {index} at offset {offset} of the encrypted file")]
    #[non_exhaustive]
    DamagedSegment {
        /// The segment's number, from 0.
        index: u64,
        /// Where the segment starts in the encrypted file.
        offset: u64,
    },

    /// Every segment is authentic, but the spare header or the end mark is not.
    #[error("damaged {0}, after the last segment")]
    DamagedTrailer(&'static str),

    /// The padding is authentic but malformed, so its writer was at fault.
    #[error("damaged padding: it does not match its stated length")]
    DamagedPadding,

    /// The text form of the file cannot be decoded.
    #[error("damaged armor: {0}")]
    DamagedArmor(&'static str),

    /// The file stops before its end.
    #[error("truncated: {0}")]
    Truncated(String),

    /// The file is whole, but something follows it.
    #[error("trailing bytes follow the end of the encrypted data")]
    TrailingBytes,

    /// The file is whole, but zeros follow it.
    #[error(
        "trailing bytes follow the end of the encrypted data: zeros, like the block padding that tar, dd or a tape adds"
    )]
    BlockPadding,

    /// Both header copies are authentic, but they are not the same.
    #[error("its two headers differ, so a rekey was interrupted and a removed slot may live on")]
    HeadersDiffer,

    /// The parity file was made for another file.
    #[error("the parity file belongs to another file, or to an earlier one of this name")]
    ForeignParity,

    /// The parity file is too damaged to use, or is malformed.
    #[error("unusable parity file: {0}")]
    UnusableParity(&'static str),

    /// The file cannot be rewritten, because that would lose text that stands around its armor.
    #[error("it holds other text besides the armor, which rewriting it would lose")]
    OtherText,

    /// The file uses something that only a later release knows.
    #[error("needs a newer aegisx: {0}")]
    Unsupported(String),

    /// An Argon2 cost is over the limit that the caller set.
    #[error("over the key derivation limit: {0}")]
    KdfLimit(String),

    /// Something is over one of the fixed limits.
    #[error("over a limit: {0}")]
    OverLimit(&'static str),

    /// A key or a recipient cannot be used.
    #[error("{0}")]
    InvalidKey(String),

    /// A passphrase breaks the rule of [`Passphrase::new`](crate::Passphrase::new).
    #[error("the passphrase {0}")]
    InvalidPassphrase(&'static str),

    /// The settings make no sense, alone or together.
    #[error("{0}")]
    InvalidSettings(&'static str),

    /// Post-quantum recipients would share a file with others.
    #[error(
        "post-quantum and other recipients cannot be mixed: the weaker slot would undo the other's protection"
    )]
    MixedRecipients,

    /// The system denied something: memory, a thread, random bytes or a working cipher.
    #[error("{0}")]
    Unavailable(String),

    /// A temporary copy of the ciphertext could not be made in [`std::env::temp_dir`].
    #[error("cannot write a temporary file")]
    TemporaryFile(#[source] io::Error),

    /// A source of credentials that the caller gave has failed, with this error of its own.
    #[error(transparent)]
    Credential(Box<dyn std::error::Error + Send + Sync>),

    /// A source or a sink that the caller gave has failed, with this error of its own.
    #[error(transparent)]
    Adapter(Box<dyn std::error::Error + Send + Sync>),

    /// An age plugin has failed.
    #[error("age-plugin-{name} {fault}")]
    #[non_exhaustive]
    Plugin {
        /// Its name, such as `yubikey`.
        name: String,
        /// What went wrong.
        fault: PluginFault,
    },

    /// An earlier error left this reader or writer unusable.
    #[error("the stream cannot be used after an error")]
    Poisoned,
}

impl Error {
    /// Whether the file's bytes are at fault, rather than the key, the system or the caller.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::NotAegisx(_)
                | Self::EncryptedByOtherTool(_)
                | Self::DamagedHeader(_)
                | Self::LostHeaders { .. }
                | Self::DamagedSegment { .. }
                | Self::DamagedTrailer(_)
                | Self::DamagedPadding
                | Self::DamagedArmor(_)
                | Self::Truncated(_)
                | Self::TrailingBytes
                | Self::BlockPadding
                | Self::HeadersDiffer
                | Self::ForeignParity
                | Self::UnusableParity(_)
        )
    }

    /// Converts the error of a read. If it only wraps one of ours, as those of a `Reader` do, this
    /// gives that one back.
    pub(crate) fn reading(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Read)
    }

    pub(crate) fn out_of_memory(bytes: usize) -> Self {
        Self::Unavailable(format!("out of memory: cannot allocate {bytes} bytes"))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        use io::ErrorKind::{InvalidData, Other, UnexpectedEof};
        let kind = match &error {
            Error::Read(cause) | Error::Write(cause) => cause.kind(),
            Error::Truncated(_) => UnexpectedEof,
            Error::Signature(_) => InvalidData,
            other if other.is_damage() => InvalidData,
            _ => Other,
        };
        Self::new(kind, error)
    }
}
