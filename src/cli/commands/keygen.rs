//! `aegisx keygen`

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;

use crate::cli::args::{KeyKind, Keygen, Speed};
use crate::credentials::default_key::DefaultKey;
use crate::credentials::keygen::{self, Protection};
use crate::fs::output::Target;
use crate::fs::paths::is_stdin;
use crate::keys::{KeyType, Recipient};
use crate::report::Reporter;
use crate::report::names::show;

/// A longer public key would fill the screen.
const SHOWN_KEY_LEN: usize = 100;

pub(super) fn run(args: &Keygen, reporter: &Reporter) -> Result<()> {
    let target = args.output.as_deref().map_or(Target::Stdout { asked: false }, Target::from_flag);
    if let Some(path) = &args.public_of {
        // Nobody types a secret key.
        let default = DefaultKey::find().filter(|_| is_stdin(path) && io::stdin().is_terminal());
        let path = default.as_ref().map_or(path, |key| &key.path);
        return keygen::write_public_keys(path, args.key_file_options(), &target, reporter);
    }
    let key_type = match args.kind {
        KeyKind::Pq => KeyType::PostQuantum,
        KeyKind::X25519 => KeyType::X25519,
        KeyKind::Symmetric => KeyType::Symmetric,
    };
    let recipient =
        keygen::write_new_key(key_type, protection(args, reporter)?, &target, reporter)?;
    // Cron mails whatever a job prints, so advice is given only at a terminal.
    match &target {
        Target::Named(path) if io::stderr().is_terminal() => {
            reporter.note(format_args!(
                "keep a copy of {} in a safe place: a lost key cannot be recovered",
                show(path)
            ));
            recipient.inspect(|recipient| show_public_key(recipient, path, reporter));
        }
        Target::Stdout { asked: false } if io::stdout().is_terminal() => {
            let default = DefaultKey::place().map_or("FILE".into(), |key| show(key.path));
            reporter.note(format_args!(
                "this key is not saved; `aegisx keygen -o {default}` saves a new one"
            ));
        }
        _ => {}
    }
    Ok(())
}

fn protection(args: &Keygen, reporter: &Reporter) -> Result<Option<Protection>> {
    let Some(passphrase) = args.passphrase_options() else { return Ok(None) };
    let setup = Speed::default().setup(args.kdf_limit, reporter)?;
    Ok(Some(Protection { passphrase, settings: setup.encryptor(args.kdf.cost()) }))
}

fn show_public_key(recipient: &Recipient, path: &Path, reporter: &Reporter) {
    match recipient.to_string() {
        key if key.len() <= SHOWN_KEY_LEN => reporter.note(format_args!("public key: {key}")),
        key => reporter.note(format_args!(
            "the public key has {} characters; `aegisx keygen -y {}` prints it",
            key.len(),
            show(path)
        )),
    }
}
