//! The tests that need no shell, and so run on every system.

mod backup;
mod companions;
mod credentials;
mod damage;
mod interface;
mod keys;
mod many;
mod nightly;
mod outputs;
mod pack;
mod parity;
mod pipes;
mod rekey;
mod run;
mod selection;
mod signatures;
mod signed_parity;
mod tar;
mod team;
mod unpack;
#[cfg(windows)]
mod windows;
mod zstd;

#[cfg(target_os = "linux")]
pub use {companions::parity_to_come, parity::protected, rekey::slot_types, tar::Tar};
