//! What someone who comes from age, gpg or tar means by a word that is wrong here.

use std::path::Path;

use clap::error::{ContextKind, ErrorKind};

const DECRYPT: &str = "the command comes first, as in `aegisx decrypt FILE`";
const ENCRYPT: &str = "the command comes first, as in `aegisx encrypt FILE`";

/// The words that are no command, and what to say of them.
const COMMANDS: &[(&[&str], &str)] = &[
    (&["check", "test"], "`aegisx verify` checks files and backups"),
    (&["history", "snapshots"], "`aegisx list DEST --history` shows the nights of a backup"),
    (&["-d", "--decrypt"], DECRYPT),
    (&["-e", "-c", "--encrypt", "--symmetric"], ENCRYPT),
    (&["extract", "untar", "x"], "`aegisx unpack` restores an archive"),
    (&["archive", "create", "tar"], "`aegisx pack` makes an archive of a folder"),
    (&["ls"], "`aegisx list` shows what is in an archive"),
];

/// The same, for the flags that a command lacks.
const FLAGS: &[(&str, &[&str], &str)] = &[
    (
        "rekey",
        &["-R", "--recipients-file"],
        "--new-recipients-file FILE names who may open it, and --add keeps those who can now",
    ),
    (
        "rekey",
        &["-r", "--recipient"],
        "--new-recipient KEY names who may open it, and --add keeps those who can now; for a folder, use --recursive",
    ),
    (
        "decrypt",
        &["-R", "-r", "--recipient", "--recipients-file"],
        "a public key cannot decrypt: -k names a secret key file; for a folder, use --recursive",
    ),
    ("unpack", &["-o", "--output"], "-C names the folder to restore in"),
    ("unpack", &["--wildcards"], "a member such as '*.pdf' is a glob without that flag"),
    ("unpack", &["--salvage"], "unpack goes on past damage by itself"),
    ("unpack", &["--to", "--target"], "-C names the folder to restore in"),
    (
        "backup",
        &["-o", "--output", "--output-dir", "--repo"],
        "--to names the folder of the backup",
    ),
    ("pack", &["--rm"], "pack removes nothing: try a restore, and then remove the folder yourself"),
    (
        "pack",
        &["--update", "--delete"],
        "each archive is a full copy; `aegisx backup` stores only what has changed",
    ),
];

/// A tip that is better than the likeness of two spellings.
pub(super) fn tip(error: &clap::Error) -> Option<&'static str> {
    let word = match error.kind() {
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand)?,
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg)?,
        _ => return None,
    };
    let (word, command) = (word.to_string(), std::env::args_os().nth(1)?);
    let is_among = |words: &[&str]| words.contains(&word.as_str());
    if command != *word {
        let command = if command == "restore" { "unpack".into() } else { command };
        return FLAGS.iter().find(|it| command == it.0 && is_among(it.1)).map(|it| it.2);
    }
    let by_file = if word.ends_with(".aegisx") { DECRYPT } else { ENCRYPT };
    let known = COMMANDS.iter().find(|it| is_among(it.0)).map(|it| it.1);
    known.or(Path::new(&word).is_file().then_some(by_file))
}
