//! Types the `console` blocks of the guide and the README at a terminal, and compares the screen.

use std::io::Write;
use std::path::Path;

use super::Terminal;
use crate::sandbox::*;

/// Each command of a page, with the lines that follow it.
fn transcript_of(page: &str) -> Vec<(String, Vec<String>)> {
    let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let blocks = text.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut steps: Vec<(String, Vec<String>)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command.into(), Vec::new())),
            None => steps.last_mut().unwrap().1.push(line.into()),
        }
    }
    assert!(steps.len() > 3, "{page} has lost its commands");
    steps
}

/// What the screen shows after `command`, for a user whose home is `/home/me`.
fn screen_after(sandbox: &Sandbox, command: &str) -> Vec<String> {
    // The default cost of Argon2 would take most of the time, and a bar is gone in the end anyway.
    let script = format!(
        r#"mkdir -p home/work; cd home/work; export HOME=${{PWD%/*}} TZ=UTC LC_ALL=C; unset XDG_CONFIG_HOME
        aegisx() {{ command aegisx "$@" --progress never $(test $1 = encrypt && echo $CHEAP); }}
        {command}"#
    );
    let mut terminal = Terminal::start(sandbox, &script);
    while terminal.read() {
        if terminal.screen.ends_with(b"assphrase: ") || terminal.screen.ends_with(b"again: ") {
            terminal.master.write_all(b"correct horse\r").unwrap();
        }
    }
    let succeeded = terminal.child.wait().unwrap().success();
    let screen = String::from_utf8(terminal.screen).unwrap();
    assert!(succeeded || screen.contains("hint: "), "{command}\n{screen}");
    let home = sandbox.path("home").canonicalize().unwrap();
    let screen = screen.replace(home.to_str().unwrap(), "/home/me");
    screen.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// The words of `lines`, without the digits of times and of compressed sizes, which differ from run to run.
fn stable_words(lines: &[String]) -> Vec<Vec<String>> {
    let words_of = |line: &String| {
        let words = Vec::from_iter(line.split_whitespace());
        let stable = |(index, word): (usize, &&str)| {
            let is_time = word.ends_with('Z') && word.contains(':');
            let is_stored_size =
                words.get(index + 1).is_some_and(|it| ["KiB", "KiB;"].contains(it));
            if is_time || is_stored_size {
                word.replace(char::is_numeric, "0")
            } else {
                word.to_string()
            }
        };
        words.iter().enumerate().map(stable).collect()
    };
    lines.iter().map(words_of).collect()
}

fn check(page: &str, sandbox: &Sandbox) {
    let mut faults = String::new();
    for (command, expected) in transcript_of(page) {
        let shown = screen_after(sandbox, &command);
        if stable_words(&shown) != stable_words(&expected) {
            faults += &format!("$ {command}\n{}\n", shown.join("\n"));
        }
    }
    assert!(faults.is_empty(), "{page} does not show what these commands print:\n{faults}");
}

#[test]
fn the_guide_shows_what_each_command_prints() {
    let sandbox = Sandbox::new();
    check("docs/guide.md", &sandbox);
    sandbox.ok("cd home/work; export AEGISX_KEY_FILE=../.config/aegisx/me.key; diff -r photos restored/photos
        aegisx decrypt <cat.jpg.aegisx | cmp - <(seq 100000); aegisx verify usb; aegisx repair -q --recursive usb");
}

#[test]
fn the_readme_shows_what_each_command_prints() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p home/work/photos; seq 100000 >home/work/photos/cat.jpg");
    check("README.md", &sandbox);
    sandbox.ok("cd home/work; diff -r photos restored/photos");
}
