//! The moment at which a finished file takes the place of an old one.

mod names;
mod sets;

use crate::sandbox::*;

const REKEY: &str = "aegisx rekey -q -k key --new-key other out";
/// Each command that replaces `out`, and a test of the new file, which comes on stdin.
const REPLACERS: [(&str, &str); 3] = [
    ("aegisx encrypt -k other -f f -o out", "aegisx decrypt -k other | cmp - f"),
    ("aegisx decrypt -k key -f f.aegisx -o out", "cmp - f"),
    (REKEY, "aegisx decrypt -k other | cmp - f"),
];

fn for_each_replacer(test: impl Fn(&Sandbox, &str, &str)) {
    for named in ["", "FAULT_NAMED=1"] {
        for (command, check) in REPLACERS {
            let sandbox = Sandbox::with_file(100);
            sandbox.write("out", sandbox.read("f.aegisx"));
            test(&sandbox, &format!("{named} {command}"), check);
        }
    }
}

#[test]
fn a_rename_that_destroys_the_old_file_and_fails_keeps_the_new_one() {
    for_each_replacer(|sandbox, command, check| {
        let fault = sandbox.faulty("rename 1 run-fail");
        let ran = sandbox.run(&format!("{fault} FAULT_COMMAND='rm out' {command}"));
        let [copy] = &sandbox.names("aegisx-")[..] else { panic!("{}", ran.stderr) };
        ran.exits(1).says("Permission denied").says(&format!("kept as {copy}"));
        // Nor does a later run take it for litter.
        sandbox.ok(&format!("cp f.aegisx out; {command}; cat {copy} | {check}"));
    });
}

#[test]
fn both_files_are_closed_before_the_rename() {
    for_each_replacer(|sandbox, command, check| {
        let fault = sandbox.faulty("rename 1 list");
        sandbox.ok(&format!("{fault} {command}"));
        let open = String::from_utf8(sandbox.read("../struck")).unwrap();
        assert!(open.contains("/dev/null\n"), "{open}");
        assert!(["/out\n", ".tmp\n", "(deleted)"].iter().all(|end| !open.contains(end)), "{open}");
        sandbox.ok(&format!("cat out | {check}"));
    });
}

#[test]
fn a_second_rekey_is_kept_out_at_every_moment() {
    let sandbox = Sandbox::with_file(100);
    let second = "FAULT= aegisx rekey -q -k key --add --new-key pass2.key out 2>../second || :";
    sandbox.write("pass2.key", "33".repeat(32));
    for call in ["write", "rename"] {
        let script = format!("cp f.aegisx out; FAULT_COMMAND='{second}' {REKEY}");
        sandbox.at_every(call, "run", &script, |ran| {
            ran.exits(0);
            sandbox.ok("grep -q 'another rekey' ../second; aegisx verify -k other out");
        });
    }
}

#[test]
fn what_a_kill_at_the_rename_leaves_is_private_and_goes_with_the_next_run() {
    for (command, check) in REPLACERS {
        let sandbox = Sandbox::with_file(100);
        sandbox.ok("cp f.aegisx out; chmod 600 out");
        sandbox.run(&format!("{} exec {command}", sandbox.faulty("rename 1 kill"))).exits(137);
        assert_eq!(sandbox.ok("cmp out f.aegisx; stat -c %a .aegisx-*.tmp").text(), "600\n");
        sandbox.ok(&format!("{command}; cat out | {check}"));
        assert_eq!(sandbox.names("."), [""; 0]);
    }
}

#[test]
fn plaintext_that_a_kill_leaves_under_a_hidden_name_goes_with_the_next_run() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let kill = sandbox.faulty("write 3 kill");
    sandbox
        .run(&format!("{kill} FAULT_NAMED=1 exec aegisx decrypt -k key f.aegisx -o out"))
        .exits(137);
    assert_eq!(sandbox.names(".aegisx-").len(), 1);
    // The second run comes while the first is at work, and must leave that one's file alone.
    let second = "FAULT=none aegisx decrypt -k key f.aegisx -o second";
    let meanwhile = format!("{} FAULT_COMMAND='{second}'", sandbox.faulty("write 3 run"));
    sandbox.ok(&format!("{meanwhile} FAULT_NAMED=1 aegisx decrypt -k key f.aegisx -o first; cmp f first; cmp f second"));
    assert_eq!(sandbox.names(".aegisx-"), [""; 0]);
}

#[test]
fn stale_parity_and_signatures_go_with_their_file() {
    let sandbox = Sandbox::new();
    let corpus = format!("{ROOT}/tests/corpus/release-0.1.1");
    let fresh = format!(
        "rm -f out*; for end in '' .parity .sig; do cp '{corpus}'/signed.tar.aegisx$end out$end; done"
    );
    sandbox.write("f", "new").ok("aegisx encrypt -k key f");
    for (command, left) in [
        ("aegisx encrypt -k key -f f -o out", &["out", "out.parity"][..]),
        ("aegisx encrypt -k key -f --armor f -o out", &["out"]),
        ("aegisx decrypt -k key -f f.aegisx -o out", &["out"]),
        // As after a kill, they are those of an earlier file.
        ("cp f.aegisx out; aegisx encrypt -k key -f f -o out", &["out"]),
        ("cp f.aegisx out; aegisx encrypt -k key --update f -o out --pad", &["out"]),
    ] {
        sandbox.run(&format!("{fresh}; {command}")).exits(0).says("out.sig: removed");
        let mut names = sandbox.names("out");
        names.sort();
        assert_eq!(names, left, "{command}");
        if left.len() > 1 {
            sandbox.ok("aegisx verify --no-key out");
        }
    }
    sandbox.ok("echo by gpg >out.sig; aegisx encrypt -k key -f f -o out; grep -q gpg out.sig");
}

#[test]
fn a_full_sync_that_is_not_supported_is_no_failure() {
    for_each_replacer(|sandbox, command, check| {
        sandbox.ok(&format!("{} {command}", sandbox.faulty("sync 0 unsupported")));
        assert!(sandbox.struck());
        sandbox.ok(&format!("cat out | {check}"));
    });
    for refusal in ["sync 0 unsupported", "sync 0 invalid"] {
        let sandbox = Sandbox::with_file(LARGE);
        sandbox.ok(&format!(
            "{} aegisx keygen -o id; aegisx rekey -q -k key --new-key id f.aegisx
            aegisx decrypt -k id --rm f.aegisx --output-dir new/folder; cmp f new/folder/f",
            sandbox.faulty(refusal)
        ));
    }
}

#[test]
#[ignore = "needs root, to bind a file"]
fn a_bind_mounted_file_is_named_as_the_cause() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("cp f.aegisx out; cp f.aegisx bound");
    let with_mount = |command| format!("unshare -m sh -c 'mount --bind bound out && {command}'");
    for (command, _) in REPLACERS {
        sandbox.refuses(&with_mount(command), 1, "out: is a mount point").never_says("busy");
    }
    sandbox.run(&with_mount("aegisx encrypt -k key --rm out")).exits(1).says("it is a mount point");
}
