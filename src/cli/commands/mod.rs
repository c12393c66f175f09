//! One module for each command.

mod archive;
mod bench;
mod damage;
mod decrypt;
mod encrypt;
mod inspect;
mod keygen;
mod list;
mod owners;
mod pack;
mod parity;
mod rekey;
mod setup;
mod sign;
mod transfer;
mod trust;
mod unpack;
mod verify;

use anyhow::Result;
use clap::CommandFactory;

use super::args::{Cli, Command, Decrypt, Destination, Filter, Sealing};
use super::failure::Exit;
use super::terminal::console::Console;

pub(super) fn run(command: Command, console: &Console) -> Result<Exit> {
    match command {
        Command::Encrypt(args) => encrypt::run(args, console),
        Command::Decrypt(args) => decrypt::run(args, console),
        Command::Pack(args) => pack::run(args, console),
        Command::Unpack(args) => unpack::run(args, console),
        Command::List(args) => list::run(args, console),
        Command::Verify(args) => verify::run(args, console),
        Command::Inspect(args) => inspect::run(args, console),
        Command::Rekey(args) => rekey::run(*args, console),
        Command::Sign(args) => sign::run(args, console),
        Command::Protect(args) => parity::protect::run(args, console),
        Command::Repair(args) => parity::repair::run(args, console),
        Command::Keygen(args) => keygen::run(&args, console),
        Command::Filter(args) => filter(args, console),
        Command::Bench(args) => bench::run(&args, console),
        Command::Completions { shell } => completions(shell, console),
    }
}

fn filter(args: Filter, console: &Console) -> Result<Exit> {
    let Filter { decrypt, sync, secrets, recipients, shape, speed, kdf } = args;
    let (inputs, copying) = Default::default();
    let destination = Destination { sync, ..Default::default() };
    if decrypt {
        let (part, parity, trust) = Default::default();
        let args = Decrypt { inputs, secrets, destination, copying, part, parity, trust, speed };
        return decrypt::run(args, console);
    }
    let (signing, parity, nightly) = Default::default();
    let sealing = Sealing { secrets, recipients, copying, signing, parity, shape, speed, kdf };
    encrypt::encrypt(encrypt::Data::Files(inputs, nightly), &destination, sealing, console)
}

fn completions(shell: clap_complete::Shell, console: &Console) -> Result<Exit> {
    // Through memory, because clap_complete panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "aegisx", &mut script);
    console.print(String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}
