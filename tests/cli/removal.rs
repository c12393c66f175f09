//! `--rm`, while other programs work on the input.

use crate::access::UNPRIVILEGED;
use crate::sandbox::*;

const REMOVE: &str = "aegisx encrypt -k key -f --rm f";
/// Renames and unlinks then come only from `--rm`, if the file system has unnamed files.
const FRESH: &str = "rm -f f.aegisx; echo first >f;";

#[test]
fn a_file_that_takes_the_name_at_any_moment_survives() {
    let sandbox = Sandbox::new();
    for call in ["sync", "rename", "unlink"] {
        let script = format!("{FRESH} FAULT_COMMAND='echo the second >g; mv g f' {REMOVE}");
        sandbox.at_every(call, "run", &script, |ran| {
            assert_eq!(sandbox.read("f"), b"the second\n");
            assert!(ran.code() == 0 || ran.stderr.contains("not removed, because it changed"));
            sandbox.ok("aegisx decrypt -k key <f.aegisx | grep -qx first");
            assert_eq!(sandbox.names("aegisx-"), [""; 0]);
        });
    }
}

#[test]
fn a_stand_in_with_the_same_size_and_time_survives() {
    let sandbox = Sandbox::new();
    let swap = "test ! -e f || { echo other >g; touch -r f g; mv g f; }";
    let script = format!("{FRESH} FAULT_COMMAND='{swap}' {REMOVE}");
    sandbox.at_every("rename", "run", &script, |ran| {
        ran.exits(1).says("not removed");
        assert_eq!(sandbox.read("f"), b"other\n");
    });
}

#[test]
fn a_file_that_cannot_have_its_name_back_is_named() {
    let sandbox = Sandbox::new();
    let fault = sandbox.faulty("unlink 1 run-fail");
    let ran = sandbox.run(&format!("{FRESH} {fault} FAULT_COMMAND='echo newer >f' {REMOVE}"));
    let [aside] = &sandbox.names("aegisx-")[..] else { panic!("{}", ran.stderr) };
    ran.exits(1).says(&format!("it is now {aside}"));
    assert_eq!([sandbox.read(aside), sandbox.read("f")], [b"first\n", b"newer\n"]);
}

#[test]
fn a_failed_rename_or_unlink_leaves_the_input_under_its_name() {
    let sandbox = Sandbox::new();
    for call in ["rename", "unlink"] {
        sandbox.at_every(call, "fail", &format!("{FRESH} {REMOVE}"), |ran| {
            ran.exits(1).says("Permission denied");
            assert_eq!(sandbox.read("f"), b"first\n");
        });
    }
}

#[test]
fn an_input_that_is_open_for_writing_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{FRESH} exec 3<>f; {REMOVE} 3>&-")).exits(1).says("open for writing");
    sandbox.ok(&format!("aegisx verify -k key f.aegisx; exec 3<f; {REMOVE}; test ! -e f"));

    // The writer comes at the last moment, and stays until the sandbox is gone.
    let writer = "exec 3>>f >&- 2>&-; while test -e key; do sleep 0.05; done &";
    let fault = sandbox.faulty("rename 1 run");
    let ran = sandbox.run(&format!("{FRESH} {fault} FAULT_COMMAND='{writer}' {REMOVE}"));
    ran.exits(1).says("open for writing");
    assert_eq!(sandbox.read("f"), b"first\n");
}

/// Builds a program that runs its argument while it has `f` mapped but not open, and then writes.
fn mapper(sandbox: &Sandbox, name: &str) -> String {
    // The sandbox may be on a disk that runs no programs.
    let mapper = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    sandbox.write(
        "mapper.c",
        r#"
        #include <fcntl.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int count, char **words) {
            int file = open("f", O_RDWR);
            char *bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
            close(file);
            int status = system(words[1]);
            *bytes = 'F';
            return WEXITSTATUS(status);
        }"#,
    );
    sandbox.ok(&format!("cc mapper.c -o '{mapper}'"));
    mapper
}

#[test]
fn an_input_that_is_mapped_for_writing_is_kept() {
    let sandbox = Sandbox::new();
    let mapper = mapper(&sandbox, "mapper");
    sandbox.run(&format!("{FRESH} '{mapper}' '{REMOVE}'")).exits(1).says("open for writing");
    assert_eq!(sandbox.read("f"), b"First\n");
}

#[test]
#[ignore = "needs root, to mount an overlay as a container does"]
fn a_mapped_input_is_kept_on_an_overlay_too() {
    let sandbox = Sandbox::new();
    let mapper = mapper(&sandbox, "overlay-mapper");
    for layer in ["lower", "upper"] {
        let script = format!(
            r#"mkdir -p layers; unshare -m bash -euc '
            mount -t tmpfs none layers; cd layers; mkdir lower upper scratch all
            echo first >{layer}/f; cp ../key lower
            mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=scratch none all; cd all
            "$0" "{REMOVE}" || cat f' '{mapper}'"#
        );
        assert_eq!(sandbox.run(&script).says("open for writing").text(), "First\n");
    }
}

#[test]
#[ignore = "needs root, to make another user's file"]
fn another_users_file_that_this_user_has_open_for_writing_is_kept() {
    let sandbox = Sandbox::new();
    let work = format!("{UNPRIVILEGED} bash -c 'exec 3<>f; {REMOVE} 3>&-; exit'");
    sandbox
        .run(&format!("{FRESH} chown 7 f; chmod 666 f; {work}"))
        .exits(1)
        .says("open for writing");
    assert_eq!(sandbox.read("f"), b"first\n");
}

#[test]
fn whatever_may_be_the_secret_key_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"mkdir home; aegisx keygen -o id; aegisx keygen -y id >pub; echo data >home/plain
        aegisx encrypt --passphrase-file pass $CHEAP -a id -o home/protected
        aegisx encrypt --passphrase-file pass $CHEAP id -o home/binary
        { echo "my key is"; cat id; } >home/notes
        printf 'age-encryption.org/v1\n-> scrypt' >home/key.age
        printf '\x8c\x0d\x04\x09\x03\x02' >home/key.gpg
        printf 'Key: (protected-private-key (rsa' >home/agent.key
        printf '\x03\xd9\xa2\x9a' >home/all.kdbx; truncate -s 2M home/all.kdbx"#);
    let keys = ["agent.key", "all.kdbx", "binary", "key.age", "key.gpg", "notes", "protected"];
    for credential in ["-R pub", "--key-command 'cat id'", "--passphrase-command 'cat pass' $CHEAP"]
    {
        for flag in ["--dry-run", ""] {
            let run = format!(
                "echo data >home/plain; aegisx encrypt -v {flag} {credential} --rm --recursive home"
            );
            let ran = sandbox.run(&run).exits(1);
            let mut kept: Vec<_> =
                ran.stderr.lines().filter(|line| line.contains("the very key")).collect();
            kept.sort();
            assert_eq!(kept.len(), keys.len(), "{}", ran.stderr);
            assert!(
                kept.iter().zip(keys).all(|(line, key)| line.contains(&format!("home/{key}: ")))
            );
        }
        sandbox.ok("rm home/plain.aegisx");
        assert_eq!(sandbox.tree("home"), keys);
    }
    // A command may read a file that shows nothing of what it is.
    sandbox.ok("base64 id >home/hidden");
    sandbox.refuses(
        "aegisx encrypt --key-command 'base64 -d home/hidden' --rm home/hidden",
        1,
        "the very key",
    );
    sandbox.ok("aegisx encrypt -R pub --passphrase-file pass $CHEAP --rm home/protected");
    sandbox.ok("aegisx encrypt -k id --rm home/notes");
    assert!(!sandbox.has("home/protected") && !sandbox.has("home/notes"));
}

#[test]
fn update_and_rm_conflict() {
    let sandbox = Sandbox::with_file(100);
    sandbox.refuses("aegisx encrypt -k key --update --rm f", 2, "cannot be used with");
}

#[test]
#[ignore = "needs strace"]
fn the_input_goes_only_after_the_data_the_name_and_the_folder_are_synced() {
    let sandbox = Sandbox::new();
    let calls = |injection: &str| {
        let trace = format!("strace -qqfzo ../calls -e trace=fsync,linkat,unlink {injection}");
        // strace may also log a nameless call, for a thread that the exit cuts off.
        sandbox
            .ok(&format!("{FRESH} {trace} {REMOVE}; grep -Eo '[a-z]+[(]' ../calls | xargs"))
            .text()
            .to_owned()
    };
    let in_order = "fsync( linkat( fsync( fsync( unlink( fsync(\n";
    assert_eq!(calls(""), in_order);
    // Every other sync is refused, as a full one is on a share. Only those that succeed are listed.
    assert_eq!(calls("-e inject=fsync:error=EOPNOTSUPP:when=1+2"), in_order);

    // With no sync at all an output can still be replaced, but nothing is removed.
    let never = "strace -qqfo ../calls -e trace=fsync -e inject=fsync:error=EOPNOTSUPP";
    sandbox.ok(&format!("echo first >f; {never} aegisx encrypt -k key -f f"));
    sandbox.refuses(&format!("{never} {REMOVE}"), 1, "could not be synced");
}

#[test]
#[ignore = "needs root, to mount an overlay as a container does"]
fn a_file_from_a_lower_layer_is_removed() {
    Sandbox::new().ok(r#"mkdir layers; unshare -m bash -euc '
        mount -t tmpfs none layers; cd layers; mkdir lower upper scratch all; echo first >lower/f
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=scratch none all
        aegisx encrypt -k ../key --rm all/f; [[ $(ls -A all) == f.aegisx ]]'"#);
}
