//! Expands `*` and `?`, which the shells of Windows leave to each program.
//!
//! No file's name can hold either, so quotes need not count. Only inputs are expanded, and only
//! after parsing, so a file's name never becomes a flag. The system's own matching is no use: it
//! also tries the short names, by which `*.htm` finds `a.html`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{Cli, Command};
use crate::select::wildcard_in;

pub(super) fn expanded(mut cli: Cli) -> Cli {
    let inputs = match &mut cli.command {
        Command::Encrypt(args) if args.from_command => return cli,
        Command::Encrypt(args) => &mut args.inputs.files,
        Command::Decrypt(args) => &mut args.inputs.files,
        Command::Verify(args) => &mut args.inputs.files,
        Command::Inspect(args) => &mut args.inputs.files,
        Command::Rekey(args) => &mut args.inputs.files,
        Command::Sign(args) => &mut args.inputs.files,
        Command::Protect(args) => &mut args.inputs.files,
        Command::Repair(args) => &mut args.inputs.files,
        Command::Bench(args) => &mut args.compare,
        Command::Pack(args) => &mut args.paths,
        Command::Backup(args) => &mut args.paths,
        Command::Unpack(_) | Command::List(_) | Command::Diff(_) => return cli,
        Command::Edit(_) => return cli,
        Command::Keygen(_) | Command::Filter(_) | Command::Completions { .. } => return cli,
    };
    *inputs = inputs.iter().flat_map(|argument| expand(argument)).collect();
    cli
}

/// What matches nothing, or leads through an unreadable folder, stays as it is and fails in its turn.
fn expand(argument: &Path) -> Vec<PathBuf> {
    if crate::remote::is_remote(argument)
        || argument.components().all(|component| wildcard_in(component).is_none())
    {
        return vec![argument.to_owned()];
    }
    let mut paths = vec![PathBuf::new()];
    for component in argument.components() {
        let step = |folder: PathBuf| match wildcard_in(component).map(|text| matches(&folder, text))
        {
            Some(Ok(found)) => found,
            Some(Err(error)) if is_absent(&error) => Vec::new(),
            _ => vec![folder.join(component)],
        };
        paths = paths.into_iter().flat_map(step).collect();
    }
    paths.retain(|path| !path.symlink_metadata().is_err_and(|error| is_absent(&error)));
    if paths.is_empty() { vec![argument.to_owned()] } else { paths }
}

fn matches(folder: &Path, pattern: &str) -> io::Result<Vec<PathBuf>> {
    // Brackets are ordinary characters here, and the crate refuses two stars within a name.
    let mut pattern = pattern.to_lowercase().replace('[', "[[]");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    let pattern = Pattern::new(&pattern).map_err(io::Error::other)?;
    let mut found = Vec::new();
    for entry in fs::read_dir(folder.join("."))? {
        let name = entry?.file_name();
        if pattern.matches(&name.to_string_lossy().to_lowercase()) {
            // Alone, this name would mean stdin.
            let is_dash = name == "-" && folder.as_os_str().is_empty();
            found.push(if is_dash { Path::new(".") } else { folder }.join(name));
        }
    }
    found.sort_unstable();
    Ok(found)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
