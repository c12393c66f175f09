//! `aegisx encrypt`

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::setup::Setup;
use super::transfer::{Transfer, blame, mention_terminal_input};
use crate::Encryptor;
use crate::cipher::{Cipher, Engine, Family};
use crate::cli::args::{CipherName, Encrypt, Shape, cipher_from_env, with_nu};
use crate::cli::credentials::Credentials;
use crate::cli::failure::{Exit, Failure};
use crate::cli::files::input::Producer;
use crate::cli::files::output::{Content, Output};
use crate::cli::files::plan::{Direction, Job, Plan};
use crate::cli::jobs;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::{self, show};
use crate::stream::armor::ArmorSink;
use crate::stream::{self, NewFile, Run, Source};

pub(super) fn run(args: Encrypt, console: &Console) -> Result<Exit> {
    let producer = args.producer();
    let Encrypt { inputs, secrets, recipients, destination, shape, speed, kdf, .. } = args;
    let setup = Setup::new(&speed, secrets.kdf_limit, console)?;
    let mut encryptor = Encryptor::new().cipher(cipher(&shape, setup.engine)?).pad(shape.pad);
    if let Some(bytes) = shape.segment_size {
        encryptor = encryptor.segment_size(bytes);
    }
    (encryptor.engine, encryptor.stretcher, encryptor.locks.cost) =
        (Some(setup.engine), setup.stretcher, kdf.cost());

    let mut plan = match &producer {
        Some(words) => Plan::single(Job::unnamed(show(&words[0]), &destination)),
        None => Plan::to_convert(&inputs, Direction::Encrypt, &destination, console)?,
    };
    let credentials = Credentials::load(
        &secrets.flags(recipients),
        producer.is_none() && inputs.reads_stdin(),
        console,
    )?;
    credentials.add_keys_to(&mut encryptor.locks, &encryptor.stretcher)?;
    let content = if shape.armor { Content::Text } else { Content::Ciphertext };
    let transfer = Transfer::begin(&mut plan, &destination, &credentials, content, console);

    let run = Encryption {
        console,
        credentials,
        transfer,
        keys_only: encryptor,
        complete: OnceLock::new(),
        armor: shape.armor,
    };
    jobs::run_all(&plan.jobs, setup.threads, console, |job, threads| {
        match &producer {
            Some(words) => run.command(job, words, threads),
            None => run.file(job, threads),
        }
        .into()
    })
}

fn cipher(shape: &Shape, engine: Engine) -> Result<Cipher> {
    let CipherName { family, nu } = match shape.cipher {
        Some(name) => with_nu(name, shape.nu)?,
        None => {
            let default =
                cipher_from_env()?.unwrap_or(CipherName { family: Family::Aegis256X, nu: None });
            CipherName { nu: shape.nu.or(default.nu), ..default }
        }
    };
    Ok(nu.and_then(|nu| Cipher::new(family, nu)).unwrap_or_else(|| engine.preferred(family)))
}

struct Encryption<'a> {
    console: &'a Console,
    credentials: Credentials,
    transfer: Transfer<'a>,
    keys_only: Encryptor,
    /// With the passphrase, which is not asked for until a file's input and output are in order.
    complete: OnceLock<Result<Encryptor, Failure>>,
    armor: bool,
}

impl Encryption<'_> {
    fn file(&self, job: &Job, threads: usize) -> Result<()> {
        let input = job.open_input()?;
        let mut output = self.transfer.open_output(job)?;
        let file = self.new_file()?;
        if let Some(size) = job.size {
            output.reserve(file.fixed.segment_size.payload_len(size));
        }
        mention_terminal_input(&input, self.console);
        input
            .source()
            .and_then(|source| self.write(file, source, &mut output, threads))
            .map_err(|error| blame(job, error))?;
        self.transfer.complete(job, Some(input), output)
    }

    fn command(&self, job: &Job, words: &[OsString], threads: usize) -> Result<()> {
        let mut output = self.transfer.open_output(job)?;
        let file = self.new_file()?;
        let producer = Producer::spawn(words, self.credentials.secret_variables())
            .context(job.name.clone())?;
        self.write(file, Source::stream(producer), &mut output, threads)
            .map_err(|error| blame(job, error))?;
        self.transfer.complete(job, None, output)
    }

    fn new_file(&self) -> Result<NewFile> {
        let encryptor = self.complete.get_or_init(|| {
            let mut encryptor = self.keys_only.clone();
            self.credentials.add_passphrase_to(&mut encryptor.locks)?;
            Ok(encryptor)
        });
        let encryptor = encryptor.as_ref().map_err(Failure::clone)?;
        Ok(encryptor.new_file().map_err(|error| Failure::of(error).ending_run())?)
    }

    fn write(
        &self,
        file: NewFile,
        source: Source,
        output: &mut Output,
        threads: usize,
    ) -> crate::Result<()> {
        if self.console.is_verbose() {
            let segment_size = names::size(file.fixed.segment_size.plain() as u64);
            self.console.detail(format_args!(
                "{} on {}, in segments of {segment_size}",
                file.fixed.cipher,
                file.engine.backend()
            ));
        }
        let run = Run { threads, progress: &mut |bytes| self.console.advance(bytes) };
        stream::encrypt(file, source, &mut ArmorSink::new(output.sink(), self.armor), run).map(drop)
    }
}
