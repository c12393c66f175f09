//! The prompt for a new passphrase.

use super::Terminal;
use crate::sandbox::*;

const TYPE_IT: &str = "then type it with its hyphens: ";

/// Answers the prompt with nothing, and returns the passphrase that is then shown.
fn generate(sandbox: &Sandbox, script: &str) -> (Terminal, String) {
    let terminal = Terminal::start(sandbox, script).answer("assphrase: ", "\r").answer(TYPE_IT, "");
    let screen = String::from_utf8_lossy(&terminal.screen);
    let shown = screen.split_once("Your passphrase is:").unwrap().1.split_whitespace().next();
    let words = shown.unwrap().to_owned();
    (terminal, words)
}

#[test]
fn an_empty_answer_generates_a_passphrase_that_only_the_terminal_sees() {
    let sandbox = Sandbox::new();
    let (terminal, words) = generate(&sandbox, "aegisx encrypt $CHEAP key >log 2>&1");
    terminal.answer("", "a slip\r").answer(TYPE_IT, &format!("{words}\r")).ends(0);
    assert_eq!(words.split('-').count(), 7, "{words}");
    assert!(!String::from_utf8(sandbox.read("log")).unwrap().contains(&words));
    sandbox
        .write("shown", &words)
        .ok("aegisx decrypt --passphrase-file shown <key.aegisx | cmp - key");

    let (terminal, next) = generate(&sandbox, "aegisx keygen -p $CHEAP -o id");
    assert_ne!(next, words);
    terminal.answer("", "\r").answer(TYPE_IT, "no\r").answer(TYPE_IT, "no\r").ends(1);
    assert!(!sandbox.has("id"));
}

#[test]
fn a_short_passphrase_is_refused_only_when_it_is_typed_as_a_new_one() {
    let sandbox = Sandbox::new();
    let start = |script| Terminal::start(&sandbox, script);
    let short = |terminal: Terminal| terminal.answer("Passphrase: ", "éééééé7\r");
    let screen = short(short(short(start("aegisx encrypt key other")))).ends(1);
    assert_eq!(screen.matches("at least 8 characters").count(), 3, "{screen}");
    assert_eq!(screen.matches("If you lose it").count(), 1, "{screen}");
    assert!(!sandbox.has("key.aegisx"));

    let second_try =
        short(start("aegisx encrypt $CHEAP other")).answer("Passphrase: ", "thé vert\r");
    second_try.answer("again: ", "thé vert\r").ends(0);

    sandbox.ok("AEGISX_PASSPHRASE=a aegisx encrypt $CHEAP key");
    let screen = start("aegisx verify key.aegisx").answer("Passphrase: ", "a\r").ends(0);
    assert!(!screen.contains("If you lose it"), "{screen}");
}
