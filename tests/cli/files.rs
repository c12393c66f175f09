//! The inputs and outputs that only Unix has: symlinks, FIFOs, descriptors and limits.

use crate::sandbox::*;

#[test]
fn no_symlink_or_descriptor_makes_an_input_or_a_credential_the_output() {
    let sandbox = Sandbox::with_file(1000);
    sandbox.ok("for name in f f.aegisx key pass; do ln -s $name $name.soft; done");
    for (command, input) in [("encrypt $CHEAP", "f"), ("decrypt", "f.aegisx")] {
        let run = format!("aegisx {command} -k key --passphrase-file pass -f");
        for victim in [input, "key", "pass"] {
            sandbox.refuses(&format!("{run} {input} -o {victim}.soft"), 1, "same file");
        }
    }
    sandbox.refuses("aegisx encrypt --passphrase-fd 3 -f f -o pass 3<pass", 1, "same file");
}

#[test]
fn a_failure_leaves_an_existing_output_even_with_force() {
    let sandbox = Sandbox::with_file(3 * SEGMENT);
    sandbox.write("out", "old").ok("mkdir folder");
    sandbox.refuses("aegisx encrypt -k key -fo out <folder", 1, "is a folder");
    sandbox.refuses("ulimit -f 20; aegisx encrypt -k key f -fo out", 1, "File too large");
    sandbox.refuses("ulimit -f 20; aegisx decrypt -k key f.aegisx -fo out", 1, "File too large");
}

#[test]
fn rm_takes_no_special_file_for_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("f", "the only copy").ok("mkfifo fifo; ln -s /dev/null f.aegisx");
    for streams in ["f -o fifo", "f -o /dev/stdout", "fifo"] {
        sandbox.refuses(&format!("aegisx encrypt -k key --rm {streams}"), 2, "--rm");
    }
    sandbox.refuses("aegisx encrypt -k key --rm f", 1, "already exists");
}

#[test]
fn special_outputs_are_written_as_they_are() {
    let sandbox = Sandbox::with_file(SEGMENT + 1);
    sandbox.ok("mkfifo fifo; cat fifo >got & aegisx decrypt -k key f.aegisx -o fifo; wait; cmp got f; test -p fifo
        cat f >fifo & aegisx encrypt -k key fifo; aegisx decrypt -k key <fifo.aegisx | cmp - f
        aegisx decrypt -k key f.aegisx -o /dev/null; test -c /dev/null
        echo first >log; aegisx decrypt -k key f.aegisx -o /dev/stdout >>log; (echo first; cat f) | cmp - log
        echo old >real; ln -s real link; aegisx decrypt -k key f.aegisx -fo link; test -L link; cmp real f
        { read -r _; aegisx encrypt -k key; } <log | aegisx decrypt -k key | cmp - f");
}

#[test]
fn a_fifo_at_a_derived_name_is_an_existing_file() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("mv f g; mkfifo f g.aegisx");
    // With the FIFOs held open, a write to one would succeed rather than hang.
    let held = "exec 3<>f 4<>g.aegisx;";
    sandbox.refuses(&format!("{held} aegisx decrypt -k key f.aegisx"), 1, "f: already exists");
    sandbox.refuses(&format!("{held} aegisx encrypt -k key g"), 1, "g.aegisx: already exists");
    sandbox.ok(&format!("{held} aegisx decrypt -k key -f f.aegisx; test -f f; cmp f g"));
}

#[test]
fn stdin_is_stdin_under_every_name() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("ln -s /dev/stdin link; ln -s /dev/fd fds");
    let mut names = vec!["/dev/stdin", "/dev/fd/0", "//dev/./stdin", "link", "fds/0"];
    if cfg!(target_os = "linux") {
        names.extend(["/proc/self/fd/0", "/proc/thread-self/fd/0"]);
    }
    for name in names {
        sandbox.ok(&format!(
            "cat f | aegisx encrypt -k key {name} | aegisx decrypt -k key {name} | cmp - f
            aegisx decrypt -k key {name} <f.aegisx | cmp - f"
        ));
        for (script, message) in [
            (format!("cat pass | aegisx encrypt --passphrase-fd 0 {name} -fo f.aegisx"), "both"),
            (format!("aegisx encrypt -k - {name} -fo f.aegisx <key"), "both"),
            (format!("aegisx encrypt -k {name} -fo f.aegisx <key"), "both"),
            (format!("aegisx encrypt -k key {name} --output-dir . <f"), "no name"),
            (format!("aegisx encrypt -k key {name} - <f"), "only once"),
            (format!("aegisx rekey -k key --new-key other {name} <f.aegisx"), "stdin"),
        ] {
            sandbox.refuses(&script, 2, message);
        }
        assert_eq!(
            sandbox.ok(&format!("aegisx inspect --json {name} <f.aegisx")).json()["file"],
            name
        );
    }
    sandbox.refuses("aegisx encrypt -k key --rm link -o out <f", 2, "--rm");
    sandbox.refuses("mkfifo ../fifo; aegisx encrypt -k - ../fifo -o out <>../fifo", 2, "both");
}

#[test]
fn another_descriptor_is_an_input_with_no_name() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("aegisx encrypt -k key <(cat f) -o out; aegisx verify -k key <(cat out)
        aegisx decrypt -k key <(cat out) -o - | cmp - f");
    for flags in ["encrypt <(:)", "encrypt <(:) --output-dir .", "decrypt /dev/fd/3 3<out"] {
        sandbox.refuses(&format!("aegisx {flags} -k key"), 2, "name the output with -o");
    }
    sandbox.refuses("aegisx encrypt -k key --rm /dev/fd/3 -fo out 3<f", 2, "--rm");
    #[cfg(target_os = "linux")]
    sandbox.refuses("aegisx encrypt --passphrase-fd 3 /dev/fd/3 -fo out 3< <(cat pass)", 2, "both");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace, to have every poll time out"]
fn a_fifo_is_read_to_its_end_even_if_poll_never_reports_it() {
    let sandbox = Sandbox::with_file(1000);
    let blind = "timeout 60 strace -qqfo ../calls -e trace=ppoll -e inject=ppoll:retval=0";
    for input in ["fifo", "<fifo"] {
        sandbox.ok(&format!(
            "rm -f fifo; mkfifo fifo; cat f.aegisx >fifo &
            {blind} aegisx decrypt -k key {input} -o - | cmp - f; grep -q INJECTED ../calls"
        ));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn files_that_lie_about_their_size_are_read_to_the_end() {
    for path in ["/proc/version", "/sys/devices/system/cpu/possible"] {
        let script =
            format!("aegisx encrypt -k key --segment-size 4K {path} -o - | aegisx decrypt -k key");
        assert_eq!(Sandbox::new().ok(&script).stdout, std::fs::read(path).unwrap());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn any_name_works_and_is_escaped_in_messages() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"for name in $'caf\xe9' -rf 'a b' $'new\nline' $(printf %0248d 0) .hidden x.; do
        echo "$name" >"./$name"; aegisx encrypt -k key --rm -- "$name"
        aegisx decrypt -k key --rm -- "$name.aegisx"; [[ $(cat "./$name") == "$name" ]]; done"#);
    sandbox.write(&"n".repeat(255), "x").refuses("aegisx encrypt -k key nnn*", 1, "shorter name");
    let ran = sandbox.refuses(
        r"aegisx encrypt -k key $'\e[2J\n\xff'",
        1,
        r"\u{1b}[2J\n\xff: No such file",
    );
    assert_eq!(ran.stderr.lines().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn plaintext_and_keys_are_private_and_there_is_no_core_dump() {
    let sandbox = Sandbox::with_file(10);
    let script = "umask 022; aegisx decrypt -k key f.aegisx -o out; aegisx keygen -o id; aegisx encrypt -k key out; stat -c %a out id out.aegisx";
    assert_eq!(sandbox.ok(script).text(), "600\n600\n644\n");
    let script = "ulimit -Sc hard; aegisx encrypt -k key --from-command -- sh -c 'ulimit -c' | aegisx decrypt -k key";
    assert_eq!(sandbox.ok(script).text(), "0\n");
}
