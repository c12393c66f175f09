//! What `aegisx -h` shows: the everyday commands, and only the names of the others.

use clap::{Command, CommandFactory};

use super::Cli;

const EVERYDAY: [&str; 10] = [
    "encrypt", "decrypt", "edit", "keygen", "backup", "pack", "list", "unpack", "verify", "repair",
];

pub(super) fn command() -> Command {
    let is_everyday = |command: &Command| EVERYDAY.contains(&command.get_name());
    let all = Cli::command();
    let others = all.get_subcommands().filter(|command| !is_everyday(command));
    let others = others.map(Command::get_name).collect::<Vec<_>>().join(", ");
    all.disable_help_subcommand(true)
        .mut_subcommands(|command| {
            match command.get_name() {
                // Someone who has made a backup looks for this name.
                "unpack" => command.name("restore").visible_alias(None).about("Restore a backup or an archive; also called unpack"),
                _ if is_everyday(&command) => command,
                _ => command.hide(true),
            }
        })
        .help_template("{about}\n\n{usage-heading} {usage}\n\nEveryday commands:\n{subcommands}{after-help}")
        .after_help(format!(
            "More commands:\n  {others}\n\n`aegisx COMMAND -h` shows the main flags, and `--help` shows all, with examples."
        ))
}
