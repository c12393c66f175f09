//! The command, tested through the real binary: in `portable` with no shell, and elsewhere in bash.
//!
//! The ignored tests need root or other programs. `.ci/run` installs those and runs them.

mod corpus;
mod portable;
mod sandbox;

#[cfg(target_os = "linux")]
mod changing_inputs;
#[cfg(target_os = "linux")]
mod direct;
#[cfg(target_os = "linux")]
mod edit;
#[cfg(target_os = "linux")]
mod everyday;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(target_os = "linux")]
mod folders;
#[cfg(target_os = "linux")]
mod interrupted;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod nightly;
#[cfg(target_os = "linux")]
mod parity;
#[cfg(target_os = "linux")]
mod removal;
#[cfg(target_os = "linux")]
mod replacing;
#[cfg(target_os = "linux")]
mod signatures;
#[cfg(target_os = "linux")]
mod syncing;
#[cfg(target_os = "linux")]
mod terminal;

#[cfg(target_os = "linux")]
mod access;
#[cfg(target_os = "linux")]
mod backup;
#[cfg(unix)]
mod bench;
#[cfg(unix)]
mod default_key;
#[cfg(unix)]
mod disks;
#[cfg(target_os = "linux")]
mod docs;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod many;
#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
mod plugins;
#[cfg(unix)]
mod producers;
#[cfg(unix)]
mod recovery;
#[cfg(unix)]
mod shell;
#[cfg(unix)]
mod ssh;
#[cfg(unix)]
mod team_keys;
#[cfg(unix)]
mod typing;
