//! Files, pipes and commands as the ends of a run.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::run::*;

/// Keeps `pipe` open until the result is dropped. A run that waits for it in vain gets its end
/// after a minute, and the thread says so, which fails the test instead of hanging it.
fn held_open(pipe: impl Send + 'static) -> (mpsc::Sender<()>, thread::JoinHandle<bool>) {
    let (release, released) = mpsc::channel();
    let holder = thread::spawn(move || {
        let _pipe = pipe;
        released.recv_timeout(Duration::from_secs(60)) == Err(RecvTimeoutError::Timeout)
    });
    (release, holder)
}

#[test]
fn files_and_pipes_round_trip() {
    for len in [0, 1, SEGMENT - 1, SEGMENT, SEGMENT + 1, PARALLEL - 1, PARALLEL, PARALLEL + 1] {
        let (sandbox, data) = (Sandbox::with_file(len), data(len));
        let header = sandbox.read("f.aegisx").len() - (len + 32 * (len / SEGMENT + 1) + 16);
        assert_eq!(header, 2 * 167);
        std::fs::remove_file(sandbox.path("f")).unwrap();
        sandbox.aegisx("decrypt f.aegisx -k key").ok();
        assert!(sandbox.read("f") == data);
        for threads in [1, 2, 5] {
            let flags = format!("-k key -j{threads}");
            let file = sandbox.aegisx(format!("encrypt {flags}")).pipe(&*data).ok().stdout;
            assert!(sandbox.aegisx(format!("decrypt {flags}")).pipe(file).ok().stdout == data);
        }
    }
}

#[test]
fn a_large_file_or_a_pipe_that_fills_a_segment_gets_room() {
    let sandbox = Sandbox::new();
    for (len, via, header_len) in [
        (LARGE, Via::Redirection, 4096),
        (LARGE - 1, Via::Redirection, 167),
        (SEGMENT, Via::Pipe, 4096),
        (SEGMENT - 1, Via::Pipe, 167),
    ] {
        let file =
            sandbox.write("f", data(len)).aegisx("encrypt -k key").input(via, "f").ok().stdout;
        assert_eq!(file[32..36], u32::to_le_bytes(header_len));
    }
}

/// Windows calls a pipe a file, and gives what it holds at the moment as the size.
#[test]
fn a_pipe_that_holds_bytes_at_the_start_is_read_to_its_end() {
    let (sandbox, data) = (Sandbox::new(), data(3 * SEGMENT));
    let through = |arguments: &str, bytes: &[u8]| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&bytes[..100]).unwrap();
        thread::scope(|scope| {
            let run = sandbox.aegisx(arguments).stdin(reader).spawn();
            scope.spawn(move || writer.write_all(&bytes[100..]).unwrap());
            Ran::new(arguments.into(), run.wait_with_output().unwrap()).exits(0).stdout
        })
    };
    let file = through("encrypt -k key", &data);
    assert_eq!(file[32..36], 4096_u32.to_le_bytes());
    assert!(through("decrypt -k key", &file) == data);
}

#[test]
fn stdin_is_read_from_where_it_stands() {
    let sandbox = Sandbox::new();
    let mut file = std::fs::File::open(sandbox.write("f", "skipped, kept").path("f")).unwrap();
    file.read_exact(&mut [0; 9]).unwrap();
    sandbox.aegisx("encrypt -k key -o x").stdin(file).ok();
    assert_eq!(sandbox.decrypt("-k key", "x"), b"kept");
}

#[test]
fn a_slow_pipe_passes_on_each_full_segment() {
    let sandbox = Sandbox::new();
    let (reader, mut input) = std::io::pipe().unwrap();
    let mut encrypt = sandbox.aegisx("encrypt -k key").stdin(reader).spawn();
    let mut decrypt =
        sandbox.aegisx("decrypt -k key").stdin(encrypt.stdout.take().unwrap()).spawn();
    let mut output = decrypt.stdout.take().unwrap();
    for round in 0..3 {
        input.write_all(&[round; SEGMENT]).unwrap();
        let (give_back, given_back) = mpsc::channel();
        let reading = thread::spawn(move || {
            let mut segment = vec![0xff; SEGMENT];
            output.read_exact(&mut segment).unwrap();
            give_back.send((output, segment)).unwrap();
        });
        let segment;
        (output, segment) = given_back.recv_timeout(Duration::from_secs(60)).expect("held back");
        reading.join().unwrap();
        assert!(segment == [round; SEGMENT]);
    }
    drop(input);
    assert!(encrypt.wait().unwrap().success() && decrypt.wait().unwrap().success());
}

#[test]
fn damage_ends_the_run_even_while_the_producer_is_idle() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let mut file = sandbox.read("f.aegisx");
    file[PARALLEL - 2 * SEGMENT] ^= 1;
    let mut child = sandbox.aegisx("verify -k key -j4").stdin(Stdio::piped()).spawn();
    let mut input = child.stdin.take().unwrap();
    let _ = input.write_all(&file);
    let (release, holder) = held_open(input);
    assert_eq!(child.wait().unwrap().code(), Some(4));
    drop(release);
    assert!(!holder.join().unwrap(), "it waited for the end of the input");
}

#[test]
fn a_closed_pipe_ends_the_process_in_silence() {
    let sandbox = Sandbox::with_file(PARALLEL);
    for arguments in ["encrypt -k key f -o -", "decrypt -k key f.aegisx -o -"] {
        let mut child = sandbox.aegisx(arguments).spawn();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let ran = Ran::new(arguments.into(), child.wait_with_output().unwrap());
        // SIGPIPE, where there is one.
        assert_eq!(ran.exits(if cfg!(unix) { 141 } else { 1 }).stderr, "");
    }
}

#[test]
fn a_file_is_finished_only_if_the_producer_succeeds() {
    let sandbox = Sandbox::with_file(PARALLEL);
    let from = |flags: &str, file: &str| {
        let encrypt = sandbox.aegisx(format!("encrypt -k other {flags} --from-command --"));
        encrypt.args(program()).args(["decrypt", "-k", "key", "-o", "-", "--", file])
    };
    from("-o x", "f.aegisx").ok();
    assert!(sandbox.decrypt("-k other", "x") == data(PARALLEL));
    // The producer fails after much output, after little, and after none.
    for len in [PARALLEL, SEGMENT + 1000, 10] {
        sandbox.edit("f.aegisx", "cut", |file| file.truncate(len));
        from("-fo x", "cut").refuses(1, "the command failed");
        let partial = from("", "cut").run().exits(1).stdout;
        sandbox.aegisx("verify -k other").pipe(partial).run().exits(4);
    }
    sandbox
        .aegisx("encrypt -k key -o y --from-command -- ./no-such-program")
        .refuses(1, "no-such-program");
    let encrypt = sandbox.aegisx("encrypt -k key -o x --from-command --");
    encrypt.args(program()).args(["keygen", "-o", "ran"]).refuses(1, "already exists");
}

#[test]
fn armor_is_detected_in_a_quoted_reply() {
    use base64::prelude::*;

    let (sandbox, data) = (Sandbox::with_file(PARALLEL), data(PARALLEL));
    let armor = sandbox.aegisx("encrypt -k key --armor f -o -").ok();
    let lines: Vec<_> = armor.text().lines().collect();
    sandbox.write("mail", format!("You wrote:\n> {}\r\nThanks\n", lines.join("\r\n> ")));
    assert!(sandbox.decrypt("-k key", "mail") == data);
    sandbox.aegisx("verify -k key").input(Via::Pipe, "mail").ok();
    let binary = BASE64_STANDARD.decode(lines[1..lines.len() - 1].concat()).unwrap();
    assert!(sandbox.aegisx("decrypt -k key").pipe(binary).ok().stdout == data);

    let short = sandbox.aegisx("encrypt -k key -a").pipe("data").ok().stdout;
    sandbox.aegisx("verify -k key").pipe(short.repeat(2)).refuses(4, "second armored file");
}
