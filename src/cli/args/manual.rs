//! Makes the pages in man/, and fails when the ones there are stale.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;

/// The date of the manual's last change in substance.
const DATE: &str = "2026-12-31";

const ENVIRONMENT: [(&str, &str); 11] = [
    (
        "AEGISX_KEY_FILE",
        "The key file that opens files if no credential flag is given. The default is ~/.config/aegisx/me.key.",
    ),
    ("VISUAL, EDITOR", "The editor that edit runs. VISUAL comes first."),
    ("AEGISX_PASSPHRASE", "The passphrase, if no credential flag is given."),
    ("AEGISX_KEY_PASSPHRASE", "The passphrase of protected keys, in place of a prompt."),
    ("AEGISX_PLUGIN_TIMEOUT", "The default for --plugin-timeout."),
    ("AEGISX_CIPHER", "The default for --cipher, when encrypting."),
    ("AEGISX_BACKEND", "The default for --backend."),
    (
        "AEGISX_STATE_DIR",
        "Where mirrors and backups keep their local state. The default is ~/.local/state/aegisx.",
    ),
    ("AEGISX_IO", "The default for --io."),
    ("NO_COLOR", "If set, nothing is coloured."),
    (
        "TMPDIR",
        "Where ciphertext is copied if it must be searched or read twice, but is armored or in a pipe.",
    ),
];

const EXIT_CODES: [(&str, &str); 9] = [
    ("0", "Everything asked for was done, written and flushed."),
    ("1", "I/O or any other failure; a refusal to overwrite; an unusable passphrase or key."),
    ("2", "Usage."),
    ("3", "No credential given opens the file."),
    ("4", "Damaged, truncated, or not an aegisx file."),
    ("5", "The file needs a newer aegisx, or is over a limit."),
    ("6", "--salvage wrote its output, some data was lost, and nothing else failed."),
    ("7", "With --signer: the signature is missing, or does not vouch for the file."),
    ("8", "diff found a difference, and nothing failed."),
];

const EXIT_NOTES: &str = ".PP\nWith many files, the lowest code of a failure wins.\n\
    A signal or a closed pipe ends the process by that signal, with no output file left.\n";

const SIZES: &str = ".SH SIZES\nA SIZE is bytes, or has K, M, G or T, as powers of 1,024.\n";

fn page(command: &Command, others: &[&str]) -> String {
    let name = command.get_display_name().unwrap_or("aegisx");
    let man = Man::new(command.clone())
        .title(name.to_uppercase())
        .date(DATE)
        .source("aegisx")
        .manual("User Commands");
    let mut roff = Vec::new();
    let sections = [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_description_section,
        Man::render_options_section,
    ];
    for render in sections {
        render(&man, &mut roff).unwrap();
    }
    if command.has_subcommands() {
        man.render_subcommands_section(&mut roff).unwrap();
    }
    let mut roff = String::from_utf8(roff).unwrap();
    if roff.contains("SIZE") {
        roff += SIZES;
    }

    roff += ".SH EXAMPLES\n";
    let examples = command.get_after_long_help().unwrap().to_string();
    for example in examples.trim_start_matches("Examples:\n").split("\n\n") {
        let (title, lines) = example.split_once('\n').unwrap();
        let lines: String = lines.lines().map(|line| escape(line.trim()) + "\n").collect();
        roff +=
            &format!(".PP\n{}:\n.RS\n.nf\n{lines}.fi\n.RE\n", title.trim_start_matches([' ', '#']));
    }
    roff += &format!(
        ".SH \"EXIT STATUS\"\n{}{EXIT_NOTES}.SH ENVIRONMENT\n{}",
        list(&EXIT_CODES),
        list(&ENVIRONMENT)
    );
    let others: Vec<_> = others
        .iter()
        .filter(|other| **other != name)
        .map(|other| format!(".BR {} (1)", escape(other)))
        .collect();
    tidy(&format!("{roff}.SH \"SEE ALSO\"\n{}\n", others.join(",\n")))
}

fn list(items: &[(&str, &str)]) -> String {
    items.iter().map(|(term, meaning)| format!(".TP\n.B {term}\n{}\n", escape(meaning))).collect()
}

fn escape(text: &str) -> String {
    text.replace('-', "\\-").replace('\'', "\\(aq")
}

/// Drops what clap_mangen repeats or leaves empty, and spells other characters so that every
/// formatter reads them.
fn tidy(roff: &str) -> String {
    let mut lines: Vec<&str> = Vec::new();
    for line in roff.lines().map(str::trim_end) {
        let previous = lines.last().copied().unwrap_or_default();
        let is_preamble = line.starts_with(".ie ") || line.starts_with(".el ");
        let is_idle = match line {
            ".PP" => previous.starts_with(".SH"),
            ".br" => previous.is_empty() || previous == ".br",
            _ => is_preamble && lines.contains(&line),
        };
        if line.is_empty() && previous == ".br" {
            lines.pop();
        }
        if !is_idle {
            lines.push(line);
        }
    }
    let ascii =
        |c: char| if c.is_ascii() { c.to_string() } else { format!("\\[u{:04X}]", u32::from(c)) };
    lines.iter().flat_map(|line| line.chars().chain(['\n'])).map(ascii).collect()
}

fn built() -> Command {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    // clap_mangen drops the help of a flag that `-h` hides.
    let show_all = |command: Command| command.mut_args(|arg| arg.hide_short_help(false));
    show_all(root).mut_subcommands(show_all)
}

#[test]
fn the_manual_is_current() {
    let root = built();
    let commands: Vec<_> = [&root].into_iter().chain(root.get_subcommands()).collect();
    let names: Vec<_> =
        commands.iter().map(|command| command.get_display_name().unwrap_or("aegisx")).collect();
    let pages: BTreeMap<_, _> = names
        .iter()
        .zip(&commands)
        .map(|(name, command)| (format!("{name}.1"), page(command, &names)))
        .collect();

    assert!(pages["aegisx-encrypt.1"].contains("from descriptor N"));

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("man");
    if std::env::var_os("AEGISX_UPDATE_MAN").is_some() {
        pages.iter().for_each(|(name, page)| fs::write(folder.join(name), page).unwrap());
    }
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap())
    };
    let committed: BTreeMap<_, _> = fs::read_dir(folder).unwrap().map(read).collect();
    assert!(committed == pages, "man/ is stale: run AEGISX_UPDATE_MAN=1 cargo test --lib manual");
}

#[test]
fn every_example_parses() {
    let root = built();
    let mut parsed = 0;
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let examples = command.get_after_long_help().unwrap().to_string();
        for (start, _) in examples
            .match_indices("aegisx ")
            .filter(|&(at, _)| !examples[..at].ends_with(['.', '/', '_']))
        {
            let words =
                examples[start..].split(['\n', '|', '>', '\'']).next().unwrap().split_whitespace();
            Cli::command().try_get_matches_from(words).unwrap();
            parsed += 1;
        }
    }
    assert!(parsed > 25);
}
