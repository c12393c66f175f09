//! The Windows console, which Wine puts on a pseudo-terminal.

use super::Terminal;
use crate::sandbox::*;

fn encrypt(sandbox: &Sandbox, input: &str) -> Terminal {
    let program = "target/wine/x86_64-pc-windows-gnu/debug/aegisx.exe";
    // Wine leaves Ctrl-Z to the terminal, which would make a signal of it.
    let wine = format!("stty susp undef; exec '{ROOT}/.ci/wine-cargo' exec '{ROOT}/{program}'");
    Terminal::start(sandbox, &format!("{wine} encrypt $CHEAP {input}"))
}

impl Terminal {
    /// Wine draws with escape sequences, and takes over the keyboard only at the first read.
    fn type_after(mut self, prompt: &str, keys: &str) -> Self {
        while memchr::memmem::find(&self.screen[self.seen..], prompt.as_bytes()).is_none() {
            assert!(self.read(), "no {prompt:?} in {}", self.screen.escape_ascii());
        }
        assert!((0..10_000).any(|_| !self.has_mode("icanon")));
        self.answer("", keys)
    }
}

#[test]
#[ignore = "needs root, and the program that `.ci/wine-cargo build` makes"]
fn the_same_keys_give_the_same_passphrase_as_on_unix() {
    let sandbox = Sandbox::new();
    let screen = encrypt(&sandbox, "key")
        .type_after("Passphrase:", "cafe\u{301} au laix\x7ft\r")
        .type_after("again:", "wrong\x15café au lait\r")
        .ends(0);
    assert!(!screen.contains("lai"), "{screen}");
    sandbox.ok("aegisx decrypt --passphrase-file pass <key.aegisx | cmp - key");
}

#[test]
#[ignore = "needs root, and the program that `.ci/wine-cargo build` makes"]
fn a_tab_ctrl_z_and_ctrl_c_end_the_run_and_leave_nothing() {
    let sandbox = Sandbox::new();
    let before = sandbox.snapshot();
    // 0x3a is what Unix sees of STATUS_CONTROL_C_EXIT.
    for (keys, code, message) in
        [("a\tb\r", 1, "control character"), ("\x1a", 1, "no passphrase"), ("half\x03", 0x3a, "")]
    {
        let screen = encrypt(&sandbox, "key").type_after("Passphrase:", keys).ends(code);
        assert!(screen.contains(message) && sandbox.snapshot() == before, "{screen}");
    }
}
