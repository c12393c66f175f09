//! Where the command line may name a remote. Anywhere else, such a name is refused, since it would
//! otherwise be taken for that of a local file.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgMatches;

use crate::remote::{self, is_remote};
use crate::report::failure::Failure;
use crate::report::names::show;

/// Each command and argument that takes a remote, with the flags that cannot work there.
const PLACES: [(&str, &str, &[&str]); 9] = [
    ("encrypt", "output", &["rm", "preserve", "update", "parity_file", "signature"]),
    ("pack", "output", &["preserve", "parity_file", "signature"]),
    ("backup", "to", &[]),
    ("decrypt", "files", &["rm", "preserve", "recursive"]),
    ("verify", "files", &["recursive"]),
    ("inspect", "files", &["recursive"]),
    ("list", "path", &[]),
    ("unpack", "path", &[]),
    ("diff", "path", &[]),
];

/// Refuses what cannot work on a remote, and keeps the secrets of this run from rclone.
pub(super) fn check(matches: &ArgMatches) -> Result<(), Failure> {
    let Some((command, matches)) = matches.subcommand() else { return Ok(()) };
    let is_given =
        |id: &str| matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
    // The words of a command are that command's business.
    let is_command = |id: &str| id == "files" && command == "encrypt" && is_given("from_command");
    for id in matches.ids().map(|id| id.as_str()).filter(|id| !is_command(id)) {
        let mut paths = matches.try_get_many::<PathBuf>(id).ok().flatten().into_iter().flatten();
        let Some(path) = paths.find(|path| is_remote(path)) else { continue };
        let refusal = match PLACES.iter().find(|place| (place.0, place.1) == (command, id)) {
            Some((.., flags)) => match flags.iter().find(|flag| is_given(flag)) {
                Some(flag) => format!("--{} does not work with a remote", flag.replace('_', "-")),
                None => continue,
            },
            None if matches!(
                (command, id),
                ("decrypt", "output" | "output_dir") | ("unpack", "directory")
            ) =>
            {
                "plaintext is never written to a remote".into()
            }
            None if matches!(id, "files" | "paths") => {
                format!("{command} does not work on a remote")
            }
            None => format!("--{} does not take a remote here", id.replace('_', "-")),
        };
        return Err(Failure::usage(format!("{}: {refusal}", show(path)))
            .hint("`rclone copy` and `rclone mount` give local files. For a local file of that name, put ./ in front"));
    }
    let named =
        ["key_env", "passphrase_env"].map(|id| matches.try_get_many::<OsString>(id).ok().flatten());
    let fixed = crate::credentials::SECRET_VARIABLES.map(OsString::from);
    remote::hide_variables(named.into_iter().flatten().flatten().cloned().chain(fixed).collect());
    Ok(())
}
