//! Encrypting and decrypting: the way from an input to a committed output.
//!
//! A [`Conversion`] has the steps that both directions share. It opens inputs and outputs, commits the
//! outputs in groups, and only then removes inputs. A [`Sealer`] adds what encrypting needs.

mod conversion;
mod decrypt;
mod dry_run;
mod encrypt;
mod folders;
mod rules;
mod sealer;

pub(crate) use self::conversion::{Written, blame};
pub(crate) use self::decrypt::{DecryptOptions, decrypt};
pub(crate) use self::dry_run::Step;
pub(crate) use self::encrypt::{MirrorOutput, encrypt_command, encrypt_file, encrypt_files};
pub(crate) use self::folders::OutputFolders;
pub(crate) use self::rules::OutputRules;
pub(crate) use self::sealer::{EncryptOptions, Sealer, Sealing, Shape};
