//! The other encryption tools whose files are recognised.

use std::fmt;

/// Another tool that has encrypted an input. It displays as a sentence about that input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OtherTool {
    /// age, or another program that writes its format.
    Age,
    /// gpg, or another program that writes OpenPGP messages.
    Gpg,
    /// `openssl enc`, with a passphrase.
    OpenSsl,
    /// git-crypt.
    GitCrypt,
}

impl fmt::Display for OtherTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Age => "it was encrypted with age; `aegisx encrypt -o NEW --from-command -- age -d -i KEY FILE` moves it over, and docs/migrating.md a whole tree",
            Self::Gpg => "it is an OpenPGP message, as gpg writes; `aegisx encrypt -o NEW --from-command -- gpg -d FILE` moves it over, and docs/migrating.md a whole tree",
            Self::OpenSsl => "it was encrypted with openssl enc",
            Self::GitCrypt => "git-crypt has encrypted it; run `git-crypt unlock`",
        })
    }
}
