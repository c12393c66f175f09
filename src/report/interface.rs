//! The one trait through which messages, progress and questions reach the user.

use std::io;

use zeroize::Zeroizing;

/// The command implements it for a terminal. The work calls it through a [`Reporter`](super::Reporter).
pub(crate) trait Report: Send + Sync {
    /// Whether messages of this level are wanted.
    fn shows(&self, level: Level) -> bool;

    fn message(&self, level: Level, text: &str);

    /// Passes on what the run is asked to produce, such as a listing or JSON.
    fn result(&self, text: &str) -> anyhow::Result<()>;

    fn progress(&self, event: Progress);

    /// Whether there is anyone to answer [`Self::ask`].
    fn can_ask(&self) -> bool;

    /// Asks for one line, which may be empty.
    fn ask(&self, question: &str, is_secret: bool) -> Result<Zeroizing<Vec<u8>>, NoAnswer>;

    /// Runs `work`, in which another program may talk to the user.
    fn lend_terminal(&self, work: &mut dyn FnMut());
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// A failure, or a count of failures.
    Error,
    /// It is about the safety of data, so even a quiet run shows it.
    Warning,
    /// Someone must act on it now, as by touching a token.
    Instruction,
    Note,
    /// What was done to each file.
    Detail,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Progress {
    /// The work starts. `total` is in bytes, if it is known.
    Begin { verb: &'static str, total: Option<u64>, data_goes_to_stdout: bool },
    /// The total grows by this many bytes.
    MoreWork(u64),
    /// This many more bytes are done.
    Done(u64),
    /// Argon2id starts or ends.
    Deriving(bool),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoAnswer {
    #[error("there is no terminal to ask on")]
    NoTerminal,
    #[error("no answer was entered")]
    EndOfInput,
    #[error("no answer was entered")]
    Failed(#[source] io::Error),
}
