//! What must hold on every file system. These tests use no links, FIFOs or modes, and
//! `.ci/file-systems` runs them where names fold and most calls are missing.

use crate::sandbox::*;

/// Spellings that some file system takes for one name: by case, and by Unicode form.
const TWINS: [(&str, &str); 3] =
    [("name", "NAME"), ("\u{e9}t\u{e9}", "\u{c9}T\u{c9}"), ("caf\u{e9}", "cafe\u{301}")];

/// Whether the two are one name here, or might be on a server behind a cloud mount.
fn folds(sandbox: &Sandbox, one: &str, other: &str) -> bool {
    sandbox.write(&format!("../{one}"), "x").path(&format!("../{other}")).exists()
        || sandbox.run("findmnt -no FSTYPE -T .").text().contains("rclone")
}

#[test]
fn files_are_made_replaced_and_removed_without_a_trace() {
    for len in [0, 100, PARALLEL] {
        let sandbox = Sandbox::with_file(len);
        sandbox.refuses("aegisx encrypt -k key f", 1, "already exists");
        sandbox.refuses("aegisx decrypt -k other -f f.aegisx", 3, "wrong key");
        for flags in ["", "--armor", "--pad"] {
            sandbox.ok(&format!(
                "aegisx encrypt -k key -f --rm {flags} f; test ! -e f
                aegisx decrypt -k key --sync f.aegisx"
            ));
            assert!(sandbox.read("f") == data(len));
        }
        sandbox.ok("aegisx keygen -o id; aegisx decrypt -k key -f --rm f.aegisx");
        let mut names = sandbox.names("");
        names.sort();
        assert_eq!(names, ["f", "id", "key", "other", "pass", "pass2"]);
    }
}

#[test]
fn commands_can_be_run_while_an_output_is_open() {
    for len in [0, 3 * SEGMENT] {
        let sandbox = Sandbox::new();
        sandbox.write("f", data(len)).ok("ask=(--passphrase-command 'cat pass')
            aegisx encrypt \"${ask[@]}\" $CHEAP -o out --from-command -- cat f
            aegisx decrypt \"${ask[@]}\" out -o back; cmp f back");
        assert_eq!(sandbox.names("."), [""; 0]);
    }
}

#[test]
fn of_many_runs_that_race_for_a_name_exactly_one_wins() {
    let sandbox = Sandbox::new();
    let script = "for i in {1..8}; do echo $i >in$i; done
        for i in {1..8}; do aegisx encrypt -k key --rm in$i -o out 2>/dev/null & done; wait
        (cat in?; aegisx decrypt -k key <out) | sort | xargs";
    assert_eq!(sandbox.ok(script).text(), "1 2 3 4 5 6 7 8\n");
    assert_eq!(sandbox.names("."), [""; 0]);
}

#[test]
fn runs_of_zeros_are_written_with_or_without_holes() {
    let sandbox = Sandbox::new();
    let zeros = vec![0; 3 * SEGMENT + 5];
    let sparse = [&zeros[..], &data(SEGMENT), &zeros].concat();
    sandbox
        .write("f", &sparse)
        .ok("aegisx encrypt -k key --pad f; aegisx decrypt -k key f.aegisx -o out");
    assert!(sandbox.read("out") == sparse);

    let mut expected = data(4 * SEGMENT + 1);
    sandbox.write("f", &expected).ok("aegisx encrypt -k key -f f");
    sandbox.edit("f.aegisx", "bad", |file| file[SEGMENT + 1000..3 * SEGMENT].fill(1));
    sandbox.run("aegisx decrypt -k key --salvage bad -fo out").exits(6);
    expected[SEGMENT..3 * SEGMENT].fill(0);
    assert!(sandbox.read("out.incomplete") == expected);
}

#[test]
fn rekey_works_whether_or_not_a_file_can_be_changed_in_place() {
    for len in [100, LARGE] {
        let sandbox = Sandbox::with_file(len);
        sandbox.ok("aegisx rekey -q -k key --new-key other f.aegisx; aegisx decrypt -k other <f.aegisx | cmp - f");
        sandbox.run("aegisx verify -k key f.aegisx").exits(3);
        sandbox.ok("aegisx rekey -q -k other --reencrypt --new-key key f.aegisx; aegisx verify -k key f.aegisx");
        assert_eq!(sandbox.names("."), [""; 0]);
    }
}

#[test]
fn two_spellings_of_an_output_lose_neither_input() {
    for (one, other) in TWINS {
        for (flags, has_older) in [("-j1", false), ("-j2", false), ("-fj1", true), ("-fj2", true)] {
            let sandbox = Sandbox::new();
            sandbox.ok(&format!("mkdir a b out; echo 1 >a/{one}; echo 2 >b/{other}"));
            if has_older {
                sandbox.write(&format!("out/{one}.aegisx"), "older");
            }
            let script =
                format!("aegisx encrypt -k key --rm {flags} a/{one} b/{other} --output-dir out");
            sandbox.run(&script).exits(folds(&sandbox, one, other).into());
            let survivors = "(find a b -type f -exec cat {} +
                for file in out/*; do aegisx decrypt -k key <$file 2>/dev/null || :; done) | sort -u";
            assert_eq!(sandbox.ok(survivors).text(), "1\n2\n", "{script}");
        }
    }
}

#[test]
fn two_spellings_of_a_folder_lose_neither_input() {
    for (one, other) in TWINS {
        let sandbox = Sandbox::new();
        sandbox
            .ok(&format!("mkdir -p a/{one} b/{other} out; echo 1 >a/{one}/x; echo 2 >b/{other}/x"));
        sandbox
            .run(&format!(
                "aegisx encrypt -k key -fj1 --rm --recursive a/{one} b/{other} --output-dir out"
            ))
            .exits(folds(&sandbox, one, other).into());
        let survivors = "(for file in out/*/*; do aegisx decrypt -k key <$file; done; find a b -type f -exec cat {} +) | sort -u";
        assert_eq!(sandbox.ok(survivors).text(), "1\n2\n");
    }
}

#[test]
fn the_output_folder_is_skipped_under_any_name() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir -p tree/vault; echo 1 >tree/a; echo 2 >tree/vault/b");
    let is_one_name = sandbox.path("tree/VAULT").exists();
    sandbox.run("aegisx encrypt -k key --recursive tree --output-dir tree/VAULT").exits(0);
    assert_eq!(sandbox.path("tree/VAULT/vault/b.aegisx").exists(), !is_one_name);
}

#[test]
fn another_spelling_of_a_key_or_an_input_is_never_written_to() {
    for (one, other) in TWINS {
        let sandbox = Sandbox::new();
        let key = sandbox.read("key");
        sandbox.write(one, &key).ok(&format!("mkdir {one}.d; cp key {one}.d/k"));
        let is_one_name = folds(&sandbox, one, other);
        sandbox.ok(&format!("mkdir -p {other}.d"));
        if !is_one_name {
            sandbox.write(other, "old").write(&format!("{other}.d/k"), "old");
        }
        for (flags, message) in [
            (format!("-k {one} pass -fo {other}"), "same file as a key"),
            (format!("-k {one}.d/k pass -fo {other}.d/k"), "same file as a key"),
            (format!("-k - pass -fo {other} <{one}"), "same file as a key"),
            (format!("-k key {one} -fo {other}"), "same file as an input"),
            (format!("-k key -fo {other} <{one}"), "same file as an input"),
            (format!("-k key {one} -o - 1<>{other}"), "same file as an input"),
            (format!("-k {one} --rm {other} -o out"), "very credential"),
        ] {
            // A cloud mount may show nothing under the other spelling, to open or to remove.
            if !sandbox.path(other).exists() && !flags.contains("-fo") {
                continue;
            }
            let ran = sandbox.run(&format!("aegisx encrypt {flags}")).exits(is_one_name.into());
            if is_one_name {
                ran.says(message);
            }
            assert!(sandbox.read(one) == key && sandbox.read(&format!("{one}.d/k")) == key);
        }
    }
}

#[test]
fn a_mode_that_cannot_be_had_gets_one_warning() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok("aegisx encrypt -k key --rm pass pass2").stderr, "");
    for script in ["aegisx decrypt -k key pass.aegisx pass2.aegisx", "aegisx keygen -o id"] {
        let warnings = sandbox.ok(script).stderr.matches("mode 0600").count();
        assert_eq!(warnings, usize::from(sandbox.ignores_modes));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn plaintext_gets_no_mode_that_a_file_system_has_made_up() {
    let sandbox = Sandbox::with_file(100);
    let elsewhere = tempfile::TempDir::new().unwrap();
    let out = elsewhere.path().join("out").display().to_string();
    let ran = sandbox.ok(&format!(
        "chmod 644 f.aegisx 2>/dev/null || :
        aegisx decrypt -k key --preserve f.aegisx -o '{out}'; stat -c %a '{out}'"
    ));
    assert_eq!(ran.text(), if sandbox.ignores_modes { "600\n" } else { "644\n" });
}

#[test]
#[cfg(target_os = "linux")]
fn a_preserved_mode_never_opens_up_the_plaintext_that_it_replaces() {
    let sandbox = Sandbox::with_file(100);
    if sandbox.ignores_modes {
        return;
    }
    for (old, encrypted, expected) in [(600, 664, 600), (640, 755, 740), (666, 640, 640)] {
        let ran = sandbox.ok(&format!(
            "chmod {old} f; chmod {encrypted} f.aegisx
            aegisx decrypt -k key -f --preserve f.aegisx; stat -c %a f"
        ));
        assert_eq!(ran.text().trim(), expected.to_string());
    }
}
