//! `aegisx edit`, with scripts for editors.

use crate::sandbox::*;

const APPEND: &str = r#"echo two >>"$1""#;

impl Sandbox {
    /// A command line whose editor notes the name of its file in `../seen`, and then runs `script`.
    fn editing(&self, script: &str, arguments: &str) -> String {
        self.write("../editor", format!("echo \"$1\" >../seen\n{script}"));
        format!("rm -f ../seen; EDITOR='sh ../editor' aegisx edit {arguments}")
    }

    #[track_caller]
    fn refuses_to_edit(&self, arguments: &str, code: i32, message: &str) {
        self.refuses(&self.editing(APPEND, arguments), code, message);
        assert!(!self.has("../seen"), "the editor has run");
    }

    #[track_caller]
    fn has_no_draft(&self) {
        self.ok(r#"draft=$(<../seen); test ! -e "${draft%/*}""#);
    }
}

/// With `one` in `x.aegisx`, encrypted with `flags`, and the keys of alice, bob and carol.
fn with_secret(flags: &str) -> Sandbox {
    let sandbox = Sandbox::with_signed_file(1);
    sandbox.ok(&format!(
        r#"for name in alice bob carol; do
            aegisx keygen --type x25519 -o $name; echo "$(aegisx keygen -y $name) # $name" >$name.pub
        done
        cat alice.pub bob.pub web2.pub >team; echo one >x; aegisx encrypt {flags} x; rm x"#
    ));
    sandbox
}

#[test]
fn the_same_people_open_the_result_under_a_new_file_key() {
    let sandbox = with_secret("-R team -k key --passphrase-file pass $CHEAP --parity 7 -c 128l");
    sandbox.ok("chmod 640 x.aegisx; ln -s x.aegisx link");
    let (before, names) = (sandbox.read("x.aegisx"), sandbox.names("").len());
    let parity_len = sandbox.read("x.aegisx.parity").len();
    let all = "-k alice -k key --passphrase-file pass -R team -R carol.pub link";
    sandbox.run(&sandbox.editing(APPEND, all)).exits(0).says("carol cannot open this file");

    for credential in ["-k alice", "-k bob", "-k web2", "-k key", "--passphrase-file pass"] {
        assert_eq!(sandbox.decrypt(credential, "x.aegisx"), b"one\ntwo\n");
    }
    sandbox.refuses("aegisx verify -k carol x.aegisx", 3, "wrong key");
    assert_ne!(sandbox.read("x.aegisx")[..32], before[..32]);
    let report = sandbox.ok("aegisx inspect --json x.aegisx").json();
    let slots = report["slots"].as_array().unwrap();
    assert!(slots.len() == 5 && slots.iter().any(|slot| slot["memory_kib"] == 64), "{report}");
    assert_eq!(report["cipher"], "aegis-128l");
    sandbox.ok("aegisx verify --no-key x.aegisx; test -L link; test $(stat -c %a x.aegisx) = 640");
    assert_eq!(sandbox.read("x.aegisx.parity").len(), parity_len);
    assert_eq!(sandbox.names("").len(), names);
    sandbox.has_no_draft();
}

#[test]
fn it_refuses_before_the_editor_starts_unless_it_can_make_every_slot() {
    let sandbox = with_secret("-R team -k key --passphrase-file pass $CHEAP");
    for (flags, message) in [
        ("-k alice -k key --passphrase-file pass", "public keys with -R"),
        ("-k alice -k key --passphrase-file pass -R bob.pub", "the list lacks someone"),
        ("-k alice --passphrase-file pass -R team", "each symmetric key"),
        ("-k key -R team", "add -p"),
        ("-k key -R team --passphrase-file pass2", "does not open it"),
    ] {
        sandbox.refuses_to_edit(&format!("{flags} x.aegisx"), 1, message);
    }
    sandbox.ok("aegisx rekey -q -k key --add --new-passphrase-file pass2 $CHEAP x.aegisx");
    sandbox.refuses_to_edit("-k key -R team --passphrase-file pass x.aegisx", 1, "takes only one");
    sandbox.refuses_to_edit("-k other x.aegisx", 3, "wrong key");
    sandbox.refuses_to_edit("-k key absent", 1, "encrypt an empty file");
    sandbox.refuses_to_edit("-k key -", 2, "cannot read stdin");
    sandbox.refuses_to_edit("-k key .", 1, "folder");
    sandbox.ok("aegisx pack -k key pass -o a.tar.aegisx; aegisx encrypt -k key pass -o y");
    sandbox.refuses_to_edit("-k key a.tar.aegisx", 1, "an archive cannot be edited");
    sandbox.edit("y", "y", |file| {
        let middle = file.len() / 2 - 8;
        file[middle] ^= 1;
    });
    sandbox.refuses_to_edit("-k key y", 4, "y: ");
    sandbox.refuses("aegisx edit -k key y", 1, "set VISUAL or EDITOR");
}

#[test]
fn armor_padding_and_compression_stay() {
    let sandbox = with_secret("-k key --armor --pad");
    sandbox.ok(&sandbox.editing(APPEND, "-k key x.aegisx"));
    let report = sandbox.ok("aegisx inspect --json x.aegisx").json();
    assert!(report["armored"] == true && report["padded"] == true, "{report}");
    assert_eq!(sandbox.decrypt("-k key", "x.aegisx"), b"one\ntwo\n");

    if cfg!(feature = "zstd") {
        sandbox.ok("echo one >y.txt; aegisx encrypt -z -k key y.txt");
        sandbox.ok(&sandbox.editing(APPEND, "-k key y.txt.zst.aegisx"));
        assert_eq!(sandbox.decrypt("-z -k key", "y.txt.zst.aegisx"), b"one\ntwo\n");
        assert!(sandbox.read("../seen").ends_with(b"/y.txt\n"));

        // The name need not say what the file holds.
        sandbox.ok("mv y.txt.zst.aegisx y; aegisx pack -z -k key y.txt -o packed");
        sandbox.ok(&sandbox.editing(APPEND, "-k key y"));
        assert_eq!(sandbox.decrypt("-z -k key", "y"), b"one\ntwo\ntwo\n");
        sandbox.refuses_to_edit("-k key packed", 1, "an archive cannot be edited");
    }
}

#[test]
fn the_next_edit_removes_the_plaintext_of_a_killed_one_but_not_of_a_running_one() {
    let sandbox = with_secret("-k key");
    sandbox.ok(r#"exec 2>/dev/null; cp x.aegisx y.aegisx; export XDG_RUNTIME_DIR=/dev/shm
        echo 'echo "$1" >../killed; kill -KILL $(<../pid)' >../killer
        EDITOR='bash ../killer' bash -c 'echo $$ >../pid; exec aegisx edit -k key x.aegisx' || :
        test -s ../killed"#);
    let nested = format!(
        r#"EDITOR=true $AEGISX_BINARY edit -q -k key y.aegisx && test -s "$1" && {APPEND}"#
    );
    sandbox.ok(&format!(
        "export XDG_RUNTIME_DIR=/dev/shm; {}",
        sandbox.editing(&nested, "-k key x.aegisx")
    ));
    sandbox.ok(r#"draft=$(<../killed); test ! -e "${draft%/*}""#);
    assert_eq!(sandbox.decrypt("-k key", "x.aegisx"), b"one\ntwo\n");
}

#[test]
#[ignore = "needs vim"]
fn vim_keeps_nothing_in_the_home_folder() {
    let sandbox = with_secret("-k key");
    sandbox.ok(r#"mkdir ../vim; export HOME=$PWD/../vim; ln -s $(command -v vim) $HOME/ed
        echo 'set nocompatible undofile undodir=~ backup backupdir=~ backupskip=' >~/.vimrc
        printf 'ddatwo\033:wq\n' >../keys
        EDITOR="$HOME/ed --not-a-term -s ../keys" aegisx edit -k key x.aegisx >/dev/null
        test "$(ls -A ~ | xargs)" = '.vimrc ed'"#);
    assert_eq!(sandbox.decrypt("-k key", "x.aegisx"), b"two\n");
}

#[test]
fn the_default_key_and_tokens_serve() {
    let sandbox = with_secret("-R team");
    sandbox.ok(&format!(
        "export AEGISX_KEY_FILE=bob; {}",
        sandbox.editing(APPEND, "-R team x.aegisx")
    ));
    assert_eq!(sandbox.decrypt("-k alice", "x.aegisx"), b"one\ntwo\n");

    let sandbox = crate::plugins::with_tokens();
    for flags in ["-k id", "-R id.pub"] {
        sandbox.ok(&format!("echo one | aegisx encrypt {flags} -fo x"));
        sandbox.ok(&sandbox.editing(APPEND, "-k id x"));
        assert_eq!(sandbox.ok("aegisx decrypt -k id <x").text(), "one\ntwo\n");
    }
}

#[test]
fn a_signed_file_is_checked_and_signed_anew() {
    let sandbox = with_secret("-k key --signing-key web1 --label prod");
    sandbox.refuses_to_edit("-k key x.aegisx", 1, "its signature would be lost");
    sandbox.refuses_to_edit("-k key --signer web2.pub --signing-key web2 x.aegisx", 7, "foreign");
    sandbox.ok(&sandbox.editing(APPEND, "-k key --signer web1.pub --signing-key web2 x.aegisx"));
    assert_eq!(sandbox.decrypt("-k key --signer web2.pub --label prod", "x.aegisx"), b"one\ntwo\n");
}

#[test]
fn the_draft_is_private_and_the_editor_gets_no_secret() {
    let sandbox = with_secret("-k key");
    let name = "'-a $b;\"c.env.aegisx'";
    sandbox.ok(&format!("mv x.aegisx ./{name}"));
    let look = r#"stat -c %a "$1" "${1%/*}"; stat -fc %T "$1"; echo "${1##*/} ${KEY-unset}"
        echo swap >"$1.swp"; echo new >"$1.new"; mv "$1.new" "$1""#;
    let line = sandbox.editing(look, &format!("--key-env KEY -- {name}"));
    let ran = sandbox.ok(&format!("export KEY=$(<key); {line}"));
    assert_eq!(ran.text(), "600\n700\ntmpfs\n-a $b;\"c.env unset\n");
    assert_eq!(sandbox.ok(&format!("aegisx decrypt -k key <./{name}")).text(), "new\n");
    sandbox.has_no_draft();
}

#[test]
fn a_failed_editor_or_no_change_writes_nothing() {
    let sandbox = with_secret("-k key --parity 5");
    for (script, code, message) in [
        (r#"touch "$1""#, 0, "no change"),
        (r#"echo two >"$1"; exit 3"#, 1, "exit status: 3"),
        (r#"echo two >"$1"; kill -9 $$"#, 1, "not changed"),
        (r#"rm "$1""#, 1, "not changed: the edited file"),
    ] {
        sandbox.refuses(&sandbox.editing(script, "-k key x.aegisx"), code, message);
        sandbox.has_no_draft();
    }
    sandbox.refuses(
        "VISUAL=absent EDITOR=true aegisx edit -k key x.aegisx",
        1,
        "that is installed",
    );
}

#[test]
fn any_signal_removes_the_draft_and_ends_the_editor() {
    let sandbox = with_secret("-k key");
    let rarer = [("USR1", 10), ("ALRM", 14), ("XCPU", 24), ("PWR", 30), ("40", 40)];
    for (signal, number) in
        [("HUP", 1), ("INT", 2), ("QUIT", 3), ("TERM", 15)].into_iter().chain(rarer)
    {
        let script =
            format!("{APPEND}; kill -{signal} $PPID; sleep 30 >&- 2>&-; echo survived >&2");
        let line = sandbox.editing(&script, "-k key x.aegisx");
        sandbox.refuses(&line, 128 + number, "").never_says("survived");
        sandbox.has_no_draft();
    }
}

#[test]
fn a_failed_save_keeps_the_edit() {
    let sandbox = with_secret("-R team --parity 5");
    let kept = |ran: &Ran| {
        let rest = ran.stderr.split_once("your edit is in ").unwrap().1;
        rest.split_once(", ").unwrap().0.to_owned()
    };

    // Someone else's version takes the name, as by `git pull`.
    let pull = format!("{APPEND}; echo theirs | aegisx encrypt -R team -o new; mv new x.aegisx");
    let ran = sandbox.run(&sandbox.editing(&pull, "-k alice -R team x.aegisx")).exits(1);
    assert_eq!(sandbox.decrypt("-k bob", &kept(&ran)), b"one\ntwo\n");
    assert_eq!(sandbox.decrypt("-k bob", "x.aegisx"), b"theirs\n");
    sandbox.has_no_draft();

    // The file's folder is gone.
    sandbox.ok("mkdir d; cp x.aegisx d");
    let line = sandbox.editing(&format!("{APPEND}; rm -r d"), "-k alice -R team d/x.aegisx");
    let copy = kept(&sandbox.run(&line).exits(1).says("encrypted for the same people"));
    let ran = sandbox.ok(&format!("aegisx decrypt -k bob <{copy}; rm {copy}"));
    assert_eq!(ran.text(), "theirs\ntwo\n");
    sandbox.has_no_draft();

    // No encrypted copy fits anywhere.
    let line = sandbox.editing(r#"seq 1000 | head -c 900 >"$1""#, "-k alice -R team x.aegisx");
    let ran = sandbox.refuses(&format!("ulimit -f 1; {line}"), 1, "which is not encrypted");
    sandbox.ok(&format!("seq 1000 | cmp -n 900 - {0}; rm -r $(dirname {0})", kept(&ran)));
}

#[test]
fn a_second_edit_has_to_wait() {
    let sandbox = with_secret("-k key");
    let line = sandbox.editing("EDITOR=true aegisx edit -k key x.aegisx", "-k key x.aegisx");
    sandbox.refuses(&line, 1, "it is being edited");
}
