//! Recognises and locates the files that go with an encrypted file: its parity, its signature and
//! its undo files. They lie beside it, under its name and one more extension.
//!
//! A companion has our magic, and repeats `fixed`, the 32 bytes of the header that are different
//! for each payload. Anything else at such a name is a stranger, which is never removed, and is
//! replaced only with `-f`.

mod kind;
mod lookup;
mod orphan;
mod recognise;
pub(crate) mod signature;
pub(crate) mod undo;
mod written;

pub(crate) use self::kind::Kind;
pub(crate) use self::lookup::{Companions, NamedCompanions};
pub(crate) use self::orphan::is_ours;
pub(crate) use self::recognise::{
    Companion, either_header, fixed_of, is_companion, open_regular, starts_with_header,
};
pub(crate) use self::written::{is_encrypted, is_written_by_aegisx};
