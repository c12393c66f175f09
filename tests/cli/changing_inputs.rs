//! Inputs that change while `encrypt` reads them, and pipes that bring nothing.

use crate::sandbox::*;

const LEN: usize = 1 << 20;
/// It changes the start, which has been read, and the end, which has not. The time is put back.
const REWRITE: &str = "touch -r f ../time; for at in 0 1000000; do head -c 8 /dev/urandom |
    dd of=f seek=$at bs=1 conv=notrunc status=none; done; touch -r ../time f";
const APPEND: &str = "echo more >>f";

/// Runs `command` on a fresh `f`, with `change` made at the first write of the output or at each.
fn meanwhile(sandbox: &Sandbox, times: &str, change: &str, command: &str) -> Ran {
    sandbox.write("f", data(LEN));
    let fault = sandbox.faulty(if times == "once" { "write 1 run" } else { "write 0 run" });
    // The pause lets a clock that ticks slowly show the change.
    sandbox.run(&format!(
        "sleep 0.02; {fault} FAULT_COMMAND='{change}' aegisx encrypt -j1 -k key {command}"
    ))
}

#[test]
fn a_file_that_changes_once_is_read_again() {
    let sandbox = Sandbox::new();
    for change in [REWRITE, APPEND, "truncate -s 300000 f", &format!("{REWRITE}; {APPEND}")] {
        for input in ["f", "<f", "--parity 5 --pad f"] {
            let ran = meanwhile(&sandbox, "once", change, &format!("-fo out {input}"));
            sandbox.assert_silent_success(ran);
            assert!(sandbox.read("f") != data(LEN));
            sandbox.ok("aegisx decrypt -k key <out | cmp - f; rm -f out.parity");
        }
    }
}

#[test]
fn a_file_that_keeps_changing_replaces_nothing() {
    let sandbox = Sandbox::new();
    for change in [REWRITE, &format!("{REWRITE}; {APPEND}")] {
        sandbox.write("out", "old");
        meanwhile(&sandbox, "always", change, "f -fo out").exits(1).says("it changed while");
        assert_eq!(sandbox.read("out"), b"old");
    }
}

#[test]
fn a_mixture_on_stdout_is_left_unfinished() {
    let sandbox = Sandbox::new();
    for flags in ["", "--armor"] {
        let command = format!("{flags} f -o - | cat >out");
        meanwhile(&sandbox, "once", REWRITE, &command).exits(1).says("it changed while");
        sandbox.run("aegisx verify -k key out").exits(4);
    }
}

#[test]
fn a_file_that_only_grows_is_stored_with_a_warning() {
    let sandbox = Sandbox::new();
    for output in ["-fo out", "-o - | cat >out"] {
        meanwhile(&sandbox, "always", APPEND, &format!("f {output}")).exits(0).says("it grew");
        let stored = sandbox.decrypt("-k key", "out");
        assert!(stored.len() >= LEN && sandbox.read("f").starts_with(&stored));
    }
}

#[test]
fn a_new_mode_is_no_change_of_the_contents() {
    let sandbox = Sandbox::new();
    sandbox.assert_silent_success(meanwhile(&sandbox, "always", "chmod 600 f", "f -o out"));
    assert!(sandbox.decrypt("-k key", "out") == data(LEN));
}

#[test]
fn a_write_through_a_mapping_is_seen_though_it_moves_no_time() {
    let sandbox = Sandbox::new();
    let scribbler = concat!("'", env!("CARGO_TARGET_TMPDIR"), "/scribbler'");
    sandbox.write(
        "scribbler.c",
        r#"
        #include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <unistd.h>
        static char *bytes;
        static void scribble(int signal) { bytes[0]++, bytes[1000000]++, unlink("../asked"); }
        int main(int count, char **words) {
            char id[16];
            bytes = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED, open("f", O_RDWR | O_CLOEXEC), 0);
            scribble(0);
            signal(SIGUSR1, scribble);
            sprintf(id, "%d", getpid());
            setenv("SCRIBBLER", id, 1);
            return WEXITSTATUS(system(words[1]));
        }"#,
    );
    sandbox.write("f", data(LEN)).ok(&format!("cc scribbler.c -o {scribbler}"));
    let change =
        "touch ../asked; kill -USR1 $SCRIBBLER; while test -e ../asked; do sleep 0.01; done";
    let fault = sandbox.faulty("write 1 run");
    sandbox
        .ok(&format!("{fault} FAULT_COMMAND='{change}' {scribbler} 'aegisx encrypt -j1 -k key f'"));
    assert!(sandbox.struck() && sandbox.decrypt("-k key", "f.aegisx") == sandbox.read("f"));
}

#[test]
fn an_empty_pipe_never_replaces_a_file() {
    let sandbox = Sandbox::with_file(100);
    let encrypt = "aegisx encrypt -k key -fo f.aegisx";
    for script in [
        format!("true | {encrypt}"),
        format!("true | {encrypt} --pad --parity 5"),
        format!("{encrypt} </dev/null"),
        format!("{encrypt} <(true)"),
        format!("{encrypt} --from-command -- sh -c 'false | cat'"),
    ] {
        sandbox.refuses(&script, 1, "f.aegisx: not replaced, because the input is empty");
    }
    if cfg!(feature = "zstd") {
        sandbox.refuses(&format!("true | {encrypt} -z"), 1, "the input is empty");
    }
    // Nothing is lost where there was nothing, and an empty file is known to be whole.
    sandbox.ok(&format!(
        ": >blank; : >empty; true | aegisx encrypt -k key -o new; true | aegisx encrypt -k key -fo blank
        {encrypt} empty; {encrypt} <empty"
    ));
    for name in ["new", "blank", "f.aegisx"] {
        assert_eq!(sandbox.decrypt("-k key", name), b"");
    }
}
