//! `edit` at a terminal.

use super::Terminal;
use crate::sandbox::*;

#[test]
fn the_passphrase_is_typed_once() {
    let sandbox = Sandbox::new();
    sandbox.ok("echo one | aegisx encrypt --passphrase-file pass $CHEAP -o x");
    let terminal = Terminal::start(&sandbox, "EDITOR='sed -i s/one/two/' aegisx edit x");
    terminal.answer("Passphrase: ", "wrong\r").answer("Passphrase: ", "café au lait\r").ends(0);
    assert_eq!(sandbox.decrypt("--passphrase-file pass", "x"), b"two\n");
}

#[test]
fn ctrl_c_is_the_editors_business() {
    let sandbox = Sandbox::new();
    sandbox.ok("echo one | aegisx encrypt -k key -o x");
    let patient =
        "trap 'printf cancelled:' INT; printf ready:; read -r line || read -r line; echo $line >$1";
    sandbox.write("patient", patient).write("plain", "echo $1 >seen; printf ready:; read -r line");
    let start = |editor: &str| {
        Terminal::start(&sandbox, &format!("EDITOR='{editor}' exec aegisx edit -k key x"))
            .answer("ready:", "\x03")
    };
    for (editor, line) in [("sh patient", "two\n"), ("true; sh patient", "three\n")] {
        start(editor).answer("cancelled:", line).ends(0);
        assert_eq!(sandbox.decrypt("-k key", "x"), line.as_bytes());
    }
    let mut terminal = start("sh plain");
    assert!(!terminal.child.wait().unwrap().success());
    sandbox.ok("test ! -e $(dirname $(cat seen))");
}
