//! One module for each command.

mod backup;
mod bench;
mod decrypt;
mod diff;
mod edit;
mod encrypt;
mod history;
pub(crate) mod inspect;
mod keygen;
mod list;
mod member_lines;
mod pack;
mod protect;
mod rekey;
mod repair;
pub(crate) mod setup;
mod sign;
mod slots;
mod unpack;
mod verify;

use anyhow::Result;
use clap::CommandFactory;

use super::args::{Cli, Command, Decrypt, Destination, Encrypt, Filter, Sealing};
use crate::report::Reporter;

pub(super) fn run(command: Command, reporter: &Reporter) -> Result<()> {
    match command {
        Command::Encrypt(args) => encrypt::run(args, reporter),
        Command::Decrypt(args) => decrypt::run(args, reporter),
        Command::Edit(args) => edit::run(args, reporter),
        Command::Backup(args) => backup::run(args, reporter),
        Command::Pack(args) => pack::run(args, reporter),
        Command::Unpack(args) => unpack::run(args, reporter),
        Command::List(args) => list::run(args, reporter),
        Command::Diff(args) => diff::run(args, reporter),
        Command::Verify(args) => verify::run(args, reporter),
        Command::Inspect(args) => inspect::run(args, reporter),
        Command::Rekey(args) => rekey::run(*args, reporter),
        Command::Sign(args) => sign::run(args, reporter),
        Command::Protect(args) => protect::run(args, reporter),
        Command::Repair(args) => repair::run(args, reporter),
        Command::Keygen(args) => keygen::run(&args, reporter),
        Command::Filter(args) => filter(args, reporter),
        Command::Bench(args) => bench::run(&args, reporter),
        Command::Completions { shell } => completions(shell, reporter),
    }
}

fn filter(args: Filter, reporter: &Reporter) -> Result<()> {
    let Filter { decrypt, sync, secrets, recipients, shape, speed, kdf } = args;
    let (inputs, copying) = Default::default();
    let destination = Destination { sync, ..Default::default() };
    if decrypt {
        let (part, parity, trust) = Default::default();
        let args = Decrypt { inputs, secrets, destination, copying, part, parity, trust, speed };
        return decrypt::run(args, reporter);
    }
    let (signing, parity, nightly, ok_exit, level) = Default::default();
    let sealing =
        Sealing { secrets, recipients, copying, signing, parity, shape, speed, kdf, level };
    let args = Encrypt { inputs, from_command: false, ok_exit, sealing, destination, nightly };
    encrypt::run(args, reporter)
}

fn completions(shell: clap_complete::Shell, reporter: &Reporter) -> Result<()> {
    // Through memory, because clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "aegisx", &mut script);
    reporter.print(String::from_utf8_lossy(&script))?;
    Ok(())
}
