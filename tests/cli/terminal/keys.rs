//! The prompts of protected keys and of plugins.

use super::Terminal;
use crate::plugins::{runs, with_tokens};
use crate::sandbox::*;

#[test]
fn a_protected_key_takes_one_prompt_for_all_files_and_keys() {
    let sandbox = Sandbox::new();
    let keygen = Terminal::start(&sandbox, "aegisx keygen -p $CHEAP --type x25519 -o id");
    let screen =
        keygen.answer("Passphrase: ", "thé vert\r").answer("again: ", "thé vert\r").ends(0);
    let public = sandbox.ok("aegisx keygen -y id --key-passphrase-file pass2");
    assert!(screen.contains(&format!("public key: {}", public.text().trim())), "{screen}");

    sandbox.ok("aegisx keygen --passphrase-file pass2 $CHEAP -o next; touch {1..8}");
    for command in
        ["encrypt -k id [1-8]", "verify -j4 -k id *.aegisx", "rekey -k id --new-key next *.aegisx"]
    {
        let terminal = Terminal::start(&sandbox, &format!("aegisx {command}"));
        let screen = terminal.answer(": ", "wrong\r").answer(": ", "thé vert\r").ends(0);
        assert_eq!(screen.matches("Passphrase for").count(), 2, "{screen}");
    }
    let wrong = |terminal: Terminal| terminal.answer("Passphrase for next: ", "wrong\r");
    let screen =
        wrong(wrong(wrong(Terminal::start(&sandbox, "aegisx verify -k next *.aegisx")))).ends(3);
    assert!(screen.contains("next: wrong passphrase for this key"), "{screen}");
    sandbox.refuses("aegisx verify -k next 1.aegisx", 1, "--key-passphrase-file");
}

#[test]
fn keygen_says_how_to_get_a_long_public_key_and_asks_nothing_in_vain() {
    let sandbox = Sandbox::new();
    let screen = Terminal::start(&sandbox, "aegisx keygen -o id").ends(0);
    assert!(screen.contains("`aegisx keygen -y id` prints it"), "{screen}");
    assert!(Terminal::start(&sandbox, "aegisx keygen").ends(0).contains("this key is not saved"));
    for output in ["id", "absent/id"] {
        let screen = Terminal::start(&sandbox, &format!("aegisx keygen -p -o {output}")).ends(1);
        assert!(!screen.contains("Passphrase"), "{screen}");
    }
}

#[test]
fn a_plugin_talks_to_the_terminal_while_data_is_piped() {
    let sandbox = with_tokens();
    let script =
        "cat f.aegisx | MOCK='confirm name pin touch' aegisx decrypt -k id 2>log | cmp - f";
    let screen = Terminal::start(&sandbox, script)
        .answer("age-plugin-mock: Plug it in [1: Go, 2: Skip]: ", "3\r")
        .answer("Skip]: ", "1\r")
        .answer("Whose? ", "mine\r")
        .answer("Enter PIN: ", "1234\r")
        .ends(0);
    assert!(screen.contains("mine") && !screen.contains("1234"), "{screen}");
    assert!(screen.contains("age-plugin-mock: Touch \\u{1b}[31mit"), "{screen}");
    let skipped = Terminal::start(&sandbox, "MOCK=confirm aegisx verify -k id f.aegisx");
    assert!(skipped.answer("Skip]: ", "skip\r").ends(1).contains("says: skipped"));
}

#[test]
fn a_pin_is_remembered_only_while_it_serves() {
    let sandbox = with_tokens();
    let start = |mock| {
        Terminal::start(&sandbox, &format!("MOCK={mock} aegisx verify -j1 -k id f.aegisx{{,,}}"))
    };
    let screen = start("pin").answer("PIN: ", "0000\r").answer("PIN: ", "1234\r").ends(1);
    assert_eq!((screen.matches("says: wrong PIN").count(), runs(&sandbox)), (1, 3), "{screen}");
    // The right code is the number of the run, so each is refused when it is given again.
    start("code").answer("PIN: ", "1\r").answer("PIN: ", "3\r").answer("PIN: ", "5\r").ends(0);
}

#[test]
fn a_slow_touch_is_waited_for_and_a_prompt_is_never_timed() {
    let sandbox = with_tokens();
    let start = |mock, flags| {
        Terminal::start(&sandbox, &format!("MOCK={mock} aegisx verify -k id {flags} f.aegisx"))
    };
    let other = start("pin", "--plugin-timeout 2.5").answer("PIN: ", "");
    // The notice comes after 3 seconds, by when the other has been at its prompt past its limit.
    let terminal = start("await", "")
        .answer("waiting up to 5m for age-plugin-mock; its token may need a touch\r\n", "");
    sandbox.write("../touched", "");
    terminal.ends(0);
    other.answer("", "1234\r").ends(0);
}

#[test]
fn a_signal_ends_the_plugin_too() {
    let sandbox = with_tokens();
    let start = |mock| {
        Terminal::start(
            &sandbox,
            &format!("MOCK='{mock}' exec aegisx decrypt -k id -o out f.aegisx"),
        )
    };
    start("pin").answer("PIN: ", "12\x03").ends(130);
    start("touch hang").answer("mit\r\n", "\x03").ends(130);
    let terminal = start("touch hang").answer("mit\r\n", "");
    sandbox.ok(&format!("kill {}", terminal.child.id()));
    terminal.ends(143);
    assert!(runs(&sandbox) == 3 && !sandbox.has("out"));
}
