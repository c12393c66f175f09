//! `aegisx keygen`

use std::path::Path;

use aegisx::{KeyType, SecretKey};
use anyhow::{Context, Result};
use zeroize::Zeroizing;

use crate::cli::args::{KeyKind, Keygen};
use crate::cli::credentials::read_keys;
use crate::cli::failure::{Exit, Failure};
use crate::cli::files::output::{Content, Outputs, Target};
use crate::cli::files::paths::descriptor_behind;
use crate::cli::files::staged::Durability;
use crate::cli::sys;
use crate::cli::terminal::console::Console;
use crate::cli::terminal::names::show;

/// More than any key file takes, so that its buffer is never moved and left unwiped.
const KEY_FILE_CAPACITY: usize = 4096;

pub(super) fn run(args: &Keygen, console: &Console) -> Result<Exit> {
    let target = args.output.as_deref().map_or(Target::Stdout { asked: false }, Target::from_flag);
    // A key that a power cut loses takes every file made for it along.
    let mut outputs = Outputs::new(Durability::SyncedIfPossible, console);
    let (text, content) = match &args.public_of {
        Some(path) => (public_keys(path, &mut outputs)?, Content::Text),
        None => (key_file(args.kind)?, Content::Secret),
    };

    if let Target::Named(path) = &target
        && path.is_file()
        && descriptor_behind(path).is_none()
    {
        return Err(Failure::new(format!("{}: already exists", show(path)))
            .hint("keygen never replaces a file; choose another name")
            .into());
    }
    let write = || {
        let mut output = outputs.open(&target, content)?;
        output.sink().put(&[&text])?;
        output.sink().finish()?;
        outputs.commit(output)
    };
    write().context(target.name())?;
    if content == Content::Secret
        && matches!(target, Target::Stdout { .. })
        && sys::stdout().is_ok_and(|file| sys::others_can_read(&file))
    {
        console.warn("others can read the file that this key went to; -o makes a private one");
    }
    Ok(Exit::Success)
}

fn key_file(kind: KeyKind) -> Result<Zeroizing<Vec<u8>>> {
    let key = SecretKey::generate(match kind {
        KeyKind::Pq => KeyType::PostQuantum,
        KeyKind::X25519 => KeyType::X25519,
        KeyKind::Symmetric => KeyType::Symmetric,
    })?;
    let mut text = Zeroizing::new(Vec::with_capacity(KEY_FILE_CAPACITY));
    if let Some(recipient) = key.recipient() {
        text.extend(format!("# public key: {recipient}\n").bytes());
    }
    key.write_to(&mut *text)?;
    Ok(text)
}

fn public_keys(path: &Path, outputs: &mut Outputs) -> Result<Zeroizing<Vec<u8>>> {
    let (keys, files) = read_keys(path)?;
    outputs.protect(&files, "the key file");
    let lines: String = keys
        .iter()
        .filter_map(SecretKey::recipient)
        .map(|recipient| format!("{recipient}\n"))
        .collect();
    if lines.is_empty() {
        return Err(Failure::new(format!("{}: a symmetric key has no public key", show(path)))
            .hint("encrypt with it by -k")
            .into());
    }
    Ok(Zeroizing::new(lines.into_bytes()))
}
