//! Prompts and progress, on a pseudo-terminal.

mod choosing;
mod editing;
#[cfg(feature = "zstd")]
mod guide;
mod keys;
mod wine;

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{self, OpenptFlags};

use crate::sandbox::*;

struct Terminal {
    child: Child,
    master: File,
    screen: Vec<u8>,
    /// How much of the screen has been matched.
    seen: usize,
}

impl Terminal {
    fn start(sandbox: &Sandbox, script: &str) -> Self {
        let master =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let slave = || rustix::fs::open(&name, flags, rustix::fs::Mode::empty()).unwrap();
        let child = sandbox
            .shell(script, "-wc")
            .env("TERM", "xterm")
            .stdin(slave())
            .stdout(slave())
            .stderr(slave())
            .spawn()
            .unwrap();
        Self { child, master: master.into(), screen: Vec::new(), seen: 0 }
    }

    /// Reads some more, and returns false once the other side has closed.
    fn read(&mut self) -> bool {
        let patience = Timespec { tv_sec: 60, tv_nsec: 0 };
        assert!(
            poll(&mut [PollFd::new(&self.master, PollFlags::IN)], Some(&patience)).unwrap() > 0,
            "stuck at {}",
            self.screen.escape_ascii()
        );
        let mut bytes = [0; 4096];
        let count = self.master.read(&mut bytes).unwrap_or(0);
        self.screen.extend(&bytes[..count]);
        count > 0
    }

    fn answer(mut self, prompt: &str, keys: &str) -> Self {
        while !self.screen[self.seen..].ends_with(prompt.as_bytes()) {
            assert!(self.read(), "no {prompt:?} in {}", self.screen.escape_ascii());
        }
        self.seen = self.screen.len();
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The whole screen. Echo must be back on, however the run ended.
    #[track_caller]
    fn ends(mut self, code: i32) -> String {
        while self.read() {}
        let status = self.child.wait().unwrap();
        let screen = String::from_utf8_lossy(&self.screen).into_owned();
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        assert_eq!(status.code().or(signal.map(|signal| 128 + signal)), Some(code), "{screen}");
        assert!(self.has_mode("echo") && self.has_mode("icanon"));
        screen
    }

    fn has_mode(&self, mode: &str) -> bool {
        let stty = Command::new("stty").arg("-a").stdin(self.master.try_clone().unwrap()).output();
        String::from_utf8(stty.unwrap().stdout).unwrap().split_whitespace().any(|word| word == mode)
    }
}

#[test]
fn the_prompt_works_while_data_is_piped_in() {
    let sandbox = Sandbox::new();
    let screen = Terminal::start(&sandbox, "echo data | aegisx encrypt $CHEAP >x")
        .answer("Passphrase: ", "cafe\u{301} au laix\x7ft\r")
        .answer("again: ", "wrong\x15café au lait\r")
        .ends(0);
    assert!(!screen.contains("lai") && screen.contains("Deriving"), "{screen}");
    assert_eq!(sandbox.ok("aegisx decrypt --passphrase-file pass <x").text(), "data\n");
}

#[test]
fn encrypt_refuses_what_was_mistyped() {
    let sandbox = Sandbox::new();
    let start = || Terminal::start(&sandbox, "aegisx encrypt key other");
    let mistype = |terminal: Terminal| {
        terminal.answer("Passphrase: ", "the first\r").answer("again: ", "the second\r")
    };
    assert_eq!(mistype(mistype(mistype(start()))).ends(1).matches("do not match").count(), 3);
    assert!(start().answer("Passphrase: ", "a\tb\r").ends(1).contains("control character"));
    assert!(start().answer("Passphrase: ", "\x04").ends(1).contains("no passphrase"));
    assert!(!sandbox.path("key.aegisx").exists());

    let terminal = mistype(Terminal::start(&sandbox, "aegisx encrypt $CHEAP key"));
    terminal.answer("Passphrase: ", "thé vert\r").answer("again: ", "thé vert\r").ends(0);
    sandbox.ok("aegisx verify --passphrase-file pass2 key.aegisx");
}

/// Runs `command`, and then shows what a shell would find waiting on the terminal.
fn before_a_shell(sandbox: &Sandbox, command: &str) -> Terminal {
    let script =
        format!("{command} || echo \"exit $?\"; printf '$ '; read -r line; echo \"ran [$line]\"");
    Terminal::start(sandbox, &script)
}

#[test]
fn pasted_armor_is_read_to_its_end_before_any_prompt() {
    let sandbox = Sandbox::new();
    let armor =
        sandbox.write("f", data(1500)).ok("aegisx encrypt --passphrase-file pass $CHEAP -a <f");
    let armor = format!("{}-- \nRegards\n", armor.text());
    for command in ["aegisx decrypt -fo out", "aegisx decrypt --salvage -fo out", "aegisx verify"] {
        let terminal = before_a_shell(&sandbox, command).answer("Enter\r\n", &armor);
        let screen =
            terminal.answer("Passphrase: ", "café au lait\r").answer("$ ", "mine\r").ends(0);
        assert!(screen.contains("ran [mine]") && !screen.contains("exit"), "{screen}");
    }
    assert!(sandbox.read("out") == data(1500));
    for (command, text, exit) in [
        ("aegisx verify -k key", &armor, "exit 3"),
        ("aegisx inspect", &armor.replacen("iU", "!!", 1), "exit 4"),
    ] {
        let screen = before_a_shell(&sandbox, command)
            .answer("Enter\r\n", text)
            .answer("$ ", "mine\r")
            .ends(0);
        assert!(screen.contains("ran [mine]") && screen.contains(exit), "{screen}");
    }
}

#[test]
fn lines_pasted_at_a_prompt_never_reach_the_shell() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt --passphrase-file pass $CHEAP key");
    let lines: String = (0..40).map(|number| format!("line {number}\n")).collect();
    for command in ["aegisx verify key.aegisx", "aegisx encrypt other"] {
        let screen = before_a_shell(&sandbox, command)
            .answer("Passphrase: ", &lines)
            .answer("$ ", "mine\r")
            .ends(0);
        assert!(screen.contains("ran [mine]") && screen.contains("exit"), "{screen}");
    }
}

#[test]
fn decrypt_gives_three_tries_for_all_its_files() {
    let sandbox = Sandbox::new();
    sandbox.ok("touch a b c; aegisx encrypt --passphrase-file pass $CHEAP --rm a b; aegisx encrypt --passphrase-file pass $CHEAP --rm c");
    let two_misses = || {
        Terminal::start(&sandbox, "aegisx decrypt *.aegisx")
            .answer("Passphrase: ", "no\r")
            .answer("Passphrase: ", "\r")
    };
    assert!(two_misses().answer("Passphrase: ", "nope\r").ends(3).contains("3 of 3 files failed"));
    assert_eq!(
        two_misses().answer("Passphrase: ", "café au lait\r").ends(0).matches("Passphrase").count(),
        3
    );
    sandbox.ok("cat a b c");
}

#[test]
fn ctrl_c_restores_echo() {
    let sandbox = Sandbox::new();
    Terminal::start(&sandbox, "exec aegisx encrypt key")
        .answer("Passphrase: ", "half\x03")
        .ends(130);
    assert!(!sandbox.path("key.aegisx").exists());
}

#[test]
fn nothing_prompts_in_vain() {
    let sandbox = Sandbox::with_file(10);
    for (command, code) in [
        ("encrypt missing", 1),
        ("encrypt f", 1),
        ("encrypt f -o no/such", 1),
        ("decrypt f.aegisx -o out", 3),
        ("verify f", 4),
        ("rekey -k other f.aegisx", 3),
    ] {
        assert!(
            !Terminal::start(&sandbox, &format!("aegisx {command}"))
                .ends(code)
                .contains("assphrase: ")
        );
    }
    sandbox
        .refuses("aegisx encrypt f -o out", 1, "no terminal")
        .says("--passphrase-file")
        .says("-k");
}

#[test]
fn rekey_asks_for_the_old_passphrase_and_then_the_new() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt --passphrase-file pass $CHEAP key");
    let terminal = Terminal::start(&sandbox, "aegisx rekey $CHEAP key.aegisx")
        .answer("Passphrase: ", "café au lait\r");
    terminal.answer("New passphrase: ", "thé vert\r").answer("again: ", "thé vert\r").ends(0);
    sandbox.ok("aegisx verify --passphrase-file pass2 key.aegisx");
}

#[test]
fn a_typed_change_of_passphrase_finishes_when_typed_again() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt --passphrase-file pass2 $CHEAP key; aegisx encrypt --passphrase-file pass $CHEAP other");
    let terminal = Terminal::start(&sandbox, "aegisx rekey $CHEAP key.aegisx other.aegisx")
        .answer("Passphrase: ", "café au lait\r")
        .answer("New passphrase: ", "thé vert\r");
    let screen = terminal.answer("again: ", "thé vert\r").ends(0);
    assert!(
        screen.contains("key.aegisx: an earlier rekey") && !screen.contains("wrong"),
        "{screen}"
    );
    sandbox.ok("aegisx verify --passphrase-file pass2 key.aegisx other.aegisx");
}

#[test]
fn binary_reaches_a_terminal_only_when_asked_for() {
    let sandbox = Sandbox::with_file(300);
    let screen = |script, code| Terminal::start(&sandbox, script).ends(code);
    assert!(screen("aegisx encrypt -k key <f", 2).contains("is a terminal"));
    assert!(screen("aegisx decrypt -k key <f.aegisx", 1).contains("not text"));
    assert!(screen("aegisx decrypt -k key -o - <f.aegisx", 0).contains("ABC"));
    assert!(screen("aegisx encrypt -k key -a <f", 0).starts_with("-----BEGIN"));
    assert_eq!(
        screen("aegisx encrypt -k key <pass | aegisx decrypt -k key", 0).trim(),
        "café au lait"
    );
}

#[test]
fn progress_shows_on_a_terminal_unless_silenced() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let screen = |script| Terminal::start(&sandbox, script).ends(0);
    let shown = screen("aegisx verify -k key f.aegisx");
    assert!(
        ["verifying", "/5.00 MiB", "/s", "left", "\x1b[36m"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    assert!(!screen("NO_COLOR=1 aegisx verify -k key f.aegisx").contains("\x1b[36m"));
    assert_eq!(
        screen("aegisx verify -k key -q f.aegisx; aegisx verify -k key --progress never f.aegisx"),
        "aegisx: all checks passed\r\n"
    );
    sandbox.run("aegisx verify -k key --progress always f.aegisx").exits(0).says("verifying");
}

#[test]
fn verify_says_who_signed_and_when() {
    let sandbox = Sandbox::with_signed_file(10);
    let verify = |flags| {
        Terminal::start(&sandbox, &format!("aegisx verify -k key {flags} f.aegisx")).ends(0)
    };
    let statement = String::from_utf8(sandbox.read("f.aegisx.sig")).unwrap();
    let time = &statement.split_once("time: ").unwrap().1[..20];
    let who = "root@web1 (SHA256:z/fSv0Z0RZS+Lccbc6ZoOWwt/fbj1VFJGSBKQbo4icE)";
    let said = format!("aegisx: f.aegisx: signed by {who} at {time}, with the label etc\r\n");
    assert_eq!(
        [verify("--signer web1.pub"), verify("-q --signer web1.pub"), verify("")],
        [&said, "", "aegisx: all checks passed\r\n"]
    );
}
