//! What may be written, replaced and removed.

use super::run::*;

const NOWHERE: &str = if cfg!(windows) { "NUL" } else { "/dev/null" };

#[test]
fn an_output_is_never_an_input_or_a_credential() {
    let sandbox = Sandbox::with_file(1000);
    for name in ["f", "f.aegisx", "key", "pass"] {
        sandbox.hard_link(name, &format!("{name}.hard"));
    }
    for (command, input) in [(&*format!("encrypt {CHEAP}"), "f"), ("decrypt", "f.aegisx")] {
        let run = |via, output: &str| {
            let flags = format!("{command} -k key --passphrase-file pass -f -o {output}");
            sandbox.aegisx(flags).input(via, input)
        };
        for victim in [input, "key", "pass"] {
            run(Via::Name, &format!("./{victim}")).refuses(1, "same file");
            run(Via::Name, &format!("{victim}.hard")).refuses(1, "same file");
            run(Via::Name, "-").append_to(victim).refuses(1, "same file");
            run(Via::Redirection, victim).refuses(1, "same file");
        }
    }
    sandbox.aegisx("encrypt -k key --rm key").refuses(1, "very credential");
    let run = sandbox.aegisx("encrypt --passphrase-fd 0 -f f -o pass");
    run.input(Via::Redirection, "pass").refuses(1, "same file");
}

#[test]
fn only_force_and_success_together_replace_an_output() {
    let sandbox = Sandbox::with_file(3 * SEGMENT);
    sandbox.write("out", "old").folders(&["folder"]);
    sandbox.aegisx(format!("encrypt --passphrase-file pass {CHEAP} f -o p")).ok();
    sandbox.edit("f.aegisx", "bad", |file| file[2 * SEGMENT + 500] ^= 1);
    let missing = if cfg!(windows) { "missing: " } else { "missing: No such file" };
    for (arguments, code, message) in [
        ("decrypt -k key f.aegisx -o out", 1, "out: already exists"),
        ("decrypt --passphrase-file pass2 p -fo out", 3, "p: wrong passphrase"),
        ("decrypt -k key bad -fo out --rm", 4, "damaged segment"),
        ("encrypt -k key folder -fo out", 1, "folder: is a folder"),
        ("decrypt -k key folder -fo out", 1, "hint: --recursive"),
        ("encrypt -r folder f -fo out", 1, "for a folder, use `aegisx pack`"),
        ("encrypt -k key f -fo folder", 1, "is a folder"),
        ("encrypt -k key missing -fo out", 1, missing),
        ("decrypt -k key pass", 2, "does not end in .aegisx"),
    ] {
        sandbox.aegisx(arguments).refuses(code, message);
    }
    let mut expected = sandbox.snapshot();
    expected.insert(sandbox.path("out"), Entry::File(Some(data(3 * SEGMENT))));
    sandbox.aegisx("decrypt -k key f.aegisx -fo out --sync").ok();
    assert!(sandbox.snapshot() == expected);
}

#[test]
fn the_null_device_and_a_redirection_are_written_as_they_are() {
    let sandbox = Sandbox::with_file(SEGMENT + 1);
    let before = sandbox.snapshot();
    sandbox.aegisx(format!("decrypt -k key f.aegisx --sync -o {NOWHERE}")).ok();
    let empty = sandbox.aegisx(format!("encrypt -k key {NOWHERE} -o -")).ok().stdout;
    assert_eq!(sandbox.aegisx("decrypt -k key").pipe(empty).ok().stdout, b"");
    assert!(sandbox.snapshot() == before);

    sandbox.write("log", "first").aegisx("decrypt -k key f.aegisx -o -").append_to("log").ok();
    assert!(sandbox.read("log") == [b"first", &*data(SEGMENT + 1)].concat());
    sandbox.aegisx("decrypt -k key f.aegisx --sync -o -").ok();
}

#[test]
fn rm_removes_only_what_is_safely_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "the only copy");
    for streams in ["f -o -", &format!("f -o {NOWHERE}"), "-o out", "-o out --from-command -- x"] {
        let run = sandbox.aegisx(format!("encrypt -k key --rm {streams}"));
        run.input(Via::Redirection, "f").refuses(2, "--rm");
    }
    let before = sandbox.snapshot();
    sandbox.aegisx("encrypt -k key --rm f").ok();
    assert!(!sandbox.has("f"));
    for part in ["--length 1", "--salvage"] {
        sandbox.aegisx(format!("decrypt -k key --rm f.aegisx -o f {part}")).refuses(2, "--rm");
    }
    sandbox.aegisx("decrypt -k key --rm f.aegisx").ok();
    assert!(sandbox.snapshot() == before);

    let armor = sandbox.aegisx("encrypt -k key -a f -o -").ok();
    sandbox.write("mail.aegisx", format!("notes\n{}", armor.text()));
    sandbox.aegisx("decrypt -k key --rm mail.aegisx").run().exits(1).says("other text");
    assert!(sandbox.read("mail") == b"the only copy" && sandbox.has("mail.aegisx"));
    sandbox
        .hard_link("f", "twin")
        .aegisx("encrypt -k key --rm twin")
        .run()
        .exits(0)
        .says("still there");
}

#[test]
fn rm_keeps_a_file_that_took_the_name_of_the_input() {
    let sandbox = Sandbox::new();
    // Nothing but its identity tells the newer file from the one that was opened.
    let modified = sandbox.write("f", "older").path("f").metadata().unwrap().modified().unwrap();
    let newer = std::fs::File::options().write(true).open(sandbox.write("g", "newer").path("g"));
    newer.unwrap().set_modified(modified).unwrap();
    let (rename, print) = if cfg!(windows) { ("ren", "type") } else { ("mv", "cat") };
    // A command that spells out the name of an input keeps --rm off it altogether.
    let f = if cfg!(windows) { "%INPUT%" } else { "$INPUT" };
    let meanwhile = format!("{rename} {f} aside && {rename} g {f} && {print} pass");
    let run = sandbox.aegisx(format!("encrypt {CHEAP} --rm f --passphrase-command"));
    run.args([meanwhile]).env("INPUT", "f").run().exits(1).says("not removed");
    assert_eq!([sandbox.read("f"), sandbox.read("aside")], [b"newer", b"older"]);
}

#[test]
fn awkward_names_and_long_paths_work() {
    let sandbox = Sandbox::new();
    // Windows takes a path of more than 260 characters only in a special form.
    let deep = ["a folder with a long name"; 12].join("/");
    sandbox.folders(&[&deep]);
    for name in ["-rf", "a b", "café 𝄞", ".hidden", "[a]", "%PATH%", &format!("{deep}/f")] {
        let encrypted = format!("{name}.aegisx");
        sandbox.write(name, name).aegisx("encrypt -k key --").args([name]).ok();
        sandbox.aegisx("encrypt -k key -f --rm --").args([name]).ok();
        sandbox.aegisx("rekey -q -k key --new-key other --").args([&encrypted]).ok();
        sandbox.aegisx("decrypt -k other --rm --").args([&encrypted]).ok();
        assert!(sandbox.read(name) == name.as_bytes() && !sandbox.has(&encrypted));
    }
}

/// A virus scanner opens a file so that it cannot be renamed or replaced, and closes it soon after.
#[test]
#[cfg(windows)]
fn a_rename_waits_for_a_program_that_has_the_file_open() {
    use std::os::windows::fs::OpenOptionsExt;
    use std::time::Duration;

    const SHARE_READ_AND_WRITE: u32 = 3;
    let sandbox = Sandbox::with_file(1000);
    sandbox.write("out", "old");
    let mut options = std::fs::File::options();
    let held = options.read(true).share_mode(SHARE_READ_AND_WRITE).open(sandbox.path("out"));
    let held = held.unwrap();
    let mut child = sandbox.aegisx("decrypt -k key -f f.aegisx -o out").spawn();
    // The lock on the name appears just before the first try at the rename.
    let is_renaming = || sandbox.names(".aegisx-").iter().any(|name| name.ends_with(".lock"));
    while !is_renaming() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    std::thread::sleep(Duration::from_millis(100));
    drop(held);
    assert!(child.wait().unwrap().success());
    assert!(sandbox.read("out") == data(1000) && sandbox.names(".aegisx-").is_empty());
}
