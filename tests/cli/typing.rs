//! What people type, paste and pipe by mistake.

use std::io::{Read, Write};
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::sandbox::*;

fn with_key_pairs() -> (Sandbox, String, String) {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("aegisx keygen --type x25519 -o a; aegisx keygen --type x25519 -o b");
    let [a, b] =
        ["a", "b"].map(|id| sandbox.ok(&format!("aegisx keygen -y {id}")).text().trim().to_owned());
    (sandbox, a, b)
}

#[test]
fn a_recipient_in_a_comment_is_not_dropped_in_silence() {
    let (sandbox, a, b) = with_key_pairs();
    for command in ["encrypt f -fo x -R", "rekey -k key f.aegisx --add --new-recipients-file"] {
        sandbox
            .run(&format!("aegisx {command} <(grep public a; aegisx keygen -y b)"))
            .exits(0)
            .says("line 1: a public key stands in a comment");
    }
    sandbox.refuses("aegisx encrypt -R <(grep public a) f -fo x", 1, "stands in a comment");
    for quiet in [format!("{a}\n# {b}\n"), format!("# public key: {a}\n{a}\n")] {
        sandbox.write("team", quiet).ok("aegisx encrypt -R team f -fo x");
    }
}

#[test]
fn a_comment_may_be_in_latin_1() {
    let (sandbox, a, b) = with_key_pairs();
    sandbox.write(
        "team",
        [a.as_bytes(), b" # Jos\xe9\r\n", b.as_bytes(), " # Zoë\n".as_bytes()].concat(),
    );
    sandbox.edit("a", "a", |key| key.extend(b"# Jos\xe9\n"));
    let ran = sandbox.ok("aegisx encrypt -R team f -o x; aegisx inspect -k a -R team x");
    assert!(ran.text().contains("José") && ran.text().contains("Zoë"), "{}", ran.text());
    sandbox.write("team", [a.as_bytes(), b"\xe9\n"].concat());
    sandbox.refuses("aegisx encrypt -R team f -o y", 1, "line 1");

    let sandbox = Sandbox::with_signed_file(1);
    sandbox.edit("web1.pub", "web1.pub", |line| line.extend(b" Jos\xe9\n"));
    sandbox.ok("aegisx verify -k key --signer web1.pub f.aegisx
        aegisx encrypt -R web1.pub f -o x; aegisx verify -k web1 x");
}

#[test]
fn a_name_from_the_reports_removes_its_key() {
    let (sandbox, a, b) = with_key_pairs();
    sandbox.write("team", format!("{a} # alice\n{b} # bob\n")).ok("aegisx encrypt -R team f -o x");
    sandbox.write("twins", format!("{a} # bob\n{b} # bob\n"));
    let remove = "aegisx rekey -k a x --remove-recipient";
    sandbox.refuses(&format!("{remove} bob"), 1, "--names FILE");
    sandbox.refuses(&format!("{remove} bo --names team"), 1, "nor a known name");
    sandbox.refuses(&format!("{remove} bob --names twins"), 1, "2 keys have the name bob");
    sandbox.run(&format!("{remove} bob --names team")).exits(0).says("removed bob");
    sandbox.refuses("aegisx verify -k b x", 3, "wrong key");
}

#[test]
#[cfg(feature = "zstd")]
fn compressed_output_that_its_name_does_not_show_gets_a_note() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("aegisx encrypt -z -k key f");
    for output in ["-", "out"] {
        let ran = sandbox.run(&format!("aegisx decrypt -k key f.zst.aegisx -o {output}"));
        ran.exits(0).says("-z decompresses it");
    }
    sandbox.ok("for flags in '' '-o out.zst' '-z -o -' '-q -o -'; do aegisx decrypt -k key f.zst.aegisx $flags; done");
}

#[test]
fn text_beside_a_key_is_named() {
    let (sandbox, a, b) = with_key_pairs();
    for (text, cause) in [
        (format!("{a},{b}"), "several keys"),
        (format!("{a} {b}"), "several keys"),
        (format!("{a}{b}"), "several keys"),
        (format!("{a} alice@laptop"), "other text stands beside"),
        (format!("alice: {a}"), "other text stands beside"),
        (format!("\"{a}\","), "other text stands beside"),
        (format!("{} {}", &a[..30], &a[30..]), "a space or a line break"),
    ] {
        sandbox.write("text", &text);
        for flag in ["-r \"$(<text)\"", "-R text"] {
            sandbox
                .refuses(&format!("aegisx encrypt {flag} f -o x"), 1, cause)
                .never_says("mistyped");
        }
    }
    sandbox.ok("echo \"KEY=$(tail -1 a)\" >text");
    sandbox
        .refuses("aegisx encrypt -k text f -o x", 1, "other text stands beside")
        .never_says("AGE-");
}

#[test]
fn wrappings_and_stand_ins_are_named() {
    let sandbox = Sandbox::with_file(100);
    let file = sandbox.read("f.aegisx");
    let armor = sandbox.ok("aegisx encrypt -k key -a <f").text().to_owned();
    let json = serde_json::json!({ "secret": armor }).to_string();
    let cases: [(Vec<u8>, _); 15] = [
        (json.clone().into(), "as in a JSON string"),
        (armor.replace('\n', "<br>\n").into(), "HTML"),
        (armor.replace('\n', "%0A").into(), "for a URL"),
        (armor.replace(' ', "%20").into(), "for a URL"),
        (armor.replace('\n', "=20\n").into(), "quoted-printable"),
        (armor.replace("-----", "\u{2014}\u{2014}-").into(), "replaces dashes"),
        (STANDARD.encode(&file).into(), "base64 -d"),
        (STANDARD.encode(&armor).into(), "base64 -d"),
        (format!("data: {}", STANDARD.encode(&file)).into(), "holds one in base64"),
        (hex::encode(&file).into(), "hexadecimal"),
        (b"\x1f\x8b\x08\0\0\0\0\0".into(), "compressed"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), "git lfs pull"),
        (b"\n<!DOCTYPE html>\n<title>Sign in</title>".into(), "web page"),
        (b"<?xml version=\"1.0\"?><Error>NoSuchKey</Error>".into(), "download that failed"),
        (vec![0; 5000], "nothing but zeros"),
    ];
    for (bytes, cause) in cases {
        sandbox.write("x", bytes);
        for command in ["decrypt -k key x -o out", "verify -k key < <(cat x)", "inspect x"] {
            sandbox.refuses(&format!("aegisx {command}"), 4, cause);
        }
    }
    sandbox.write("x", json).refuses("aegisx decrypt -k key --salvage x -o out", 4, "JSON string");
    sandbox.refuses("aegisx decrypt -k key x -o out", 4, "JSON string").never_says("salvage");
    sandbox.ok("aegisx encrypt -k key -a <f | base64 >x");
    sandbox.refuses("aegisx decrypt -k key --salvage x -o out", 4, "base64 -d");
    // Where the message says that salvage can read it, it can.
    for bytes in [
        armor.replace("-----", "\u{2014}\u{2014}-").into(),
        [&b"HTTP/1.1 200 OK\r\n\r\n"[..], &file].concat(),
    ] {
        sandbox.write("x", bytes).refuses("aegisx verify -k key x", 4, "salvage can read it");
        sandbox.run("aegisx decrypt -k key --salvage <x | cmp - f").exits(0);
    }
}

#[test]
fn no_flag_that_destroys_is_ever_suggested() {
    let sandbox = Sandbox::with_file(100);
    sandbox.ok("aegisx decrypt --armor -k key <f.aegisx | cmp - f; aegisx decrypt -a -k key <f.aegisx | cmp - f");
    for (typo, never) in [
        ("encrypt --arm", "--rm"),
        ("decrypt --form", "--force"),
        ("decrypt --rmm", "--rm "),
        ("rekey --onl", "--only"),
        ("rekey --remove", "--remove-slot"),
        ("rekey --remove-recipien", "--remove-recipient"),
        ("--rm", "encrypt"),
    ] {
        sandbox.refuses(&format!("aegisx {typo} f"), 2, "unexpected argument").never_says(never);
    }
    sandbox.refuses("aegisx decrypt --salvag f", 2, "--salvage");
}

#[test]
fn habits_from_other_tools_get_a_tip_that_leads_somewhere() {
    let sandbox = Sandbox::with_file(100);
    for (typed, tip, never) in [
        ("-d f.aegisx", "aegisx decrypt FILE", "similar"),
        ("f.aegisx", "aegisx decrypt FILE", "similar"),
        ("pass", "aegisx encrypt FILE", "pack"),
        ("extract f.aegisx", "aegisx unpack", "similar"),
        ("unpack f.aegisx -o out", "-C names the folder", "-- -o"),
        ("unpack f.aegisx --wildcards", "is a glob without that flag", "--io"),
        ("backup f -o usb", "--to names the folder", "-- -o"),
        ("restore usb --to out", "-C names the folder", "similar"),
        ("snapshots", "--history", "similar"),
        ("pack --rm f", "removes nothing", "--armor"),
        ("rekey -R team f.aegisx", "--new-recipients-file FILE", "-- -R"),
        ("rekey --recipient age1 f.aegisx", "--new-recipient KEY", "--remove"),
        ("decrypt -R team f.aegisx", "-k names a secret key file", "-- -R"),
    ] {
        sandbox.refuses(&format!("aegisx {typed}"), 2, tip).never_says(never);
    }
}

#[test]
fn a_wrong_passphrase_hints_at_what_cannot_be_seen() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt --passphrase-file pass $CHEAP key");
    for (text, hint) in [
        ("café au lait \r\n", "ends with a space"),
        (" café au lait", "starts with a space"),
        ("café\u{a0}au lait", "invisible"),
        ("\u{feff}\u{feff}café au lait", "invisible"),
        ("café au lait\u{200b}", "invisible"),
        ("\"café au lait\"", "quotes"),
    ] {
        sandbox.write("odd", text).refuses(
            "aegisx verify --passphrase-file odd key.aegisx",
            3,
            hint,
        );
    }
    sandbox.refuses(
        "AEGISX_PASSPHRASE='café au lait ' aegisx verify key.aegisx",
        3,
        "ends with a space",
    );
    sandbox
        .refuses("aegisx verify --passphrase-file pass2 key.aegisx", 3, "wrong")
        .never_says("hint");
}

#[test]
fn a_mistyped_old_credential_never_passes_for_a_change_that_was_not_made() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "aegisx encrypt --passphrase-file pass $CHEAP pass2 -o x; aegisx encrypt -k key pass2 -o y",
    );
    let rekey = "aegisx rekey --passphrase-file pass2 --new-passphrase-file pass";
    sandbox.refuses(&format!("{rekey} --kdf-memory 16M x"), 3, "wrong passphrase");
    sandbox.run(&format!("{rekey} $CHEAP x")).exits(0).says("already");
    // Two slots of one key are not one slot for each of two keys.
    sandbox.ok("aegisx keygen --type x25519 -o id; aegisx keygen --type x25519 -o id2; aegisx keygen -y id >public
        aegisx rekey -q -k key --new-key id y");
    sandbox.refuses("aegisx rekey -k other --new-key id --new-key id2 y", 3, "needs");
}

#[test]
fn a_stdout_that_cannot_be_written_is_never_exit_0() {
    let sandbox = Sandbox::with_file(1);
    for command in [
        "inspect f.aegisx",
        "verify -k key --json f.aegisx",
        "completions bash",
        "--help",
        "--version",
        "keygen",
    ] {
        for redirection in
            ["1<key", ">&-"].into_iter().take(if cfg!(target_os = "linux") { 2 } else { 1 })
        {
            sandbox.refuses(&format!("aegisx {command} {redirection}"), 1, "Bad file descriptor");
        }
    }
}

#[test]
fn descriptors_may_be_non_blocking() {
    let sandbox = Sandbox::new();
    sandbox.ok("aegisx encrypt --passphrase-file pass $CHEAP other -o x");
    let non_blocking = |descriptor| rustix::io::ioctl_fionbio(descriptor, true).unwrap();
    let ((passphrase, mut typing), (mut reports, output)) =
        (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    non_blocking(std::os::fd::AsFd::as_fd(&passphrase));
    non_blocking(std::os::fd::AsFd::as_fd(&output));
    // The pipe is full before the first report, and the passphrase comes in two parts.
    let mut filled = 0;
    while let Ok(count) = (&output).write(&[b'\n'; 4096]) {
        filled += count;
    }
    let mut child = aegisx()
        .args(["verify", "-v", "--json", "--passphrase-fd", "0", "x"])
        .current_dir(sandbox.path(""))
        .stdin(passphrase)
        .stdout(output)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    for part in ["café ", "au lait"] {
        typing.write_all(part.as_bytes()).unwrap();
        while rustix::io::ioctl_fionread(&typing).unwrap() > 0
            && child.try_wait().unwrap().is_none()
        {
            std::thread::yield_now();
        }
    }
    drop(typing);
    let mut said = [0; b"aegisx: x: ok".len()];
    child.stderr.as_mut().unwrap().read_exact(&mut said).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(100));
    let printed = std::io::read_to_string(&mut reports).unwrap();
    assert!(child.wait().unwrap().success(), "{}", said.escape_ascii());
    assert!(printed[filled..].contains("\"ok\":true"));
}
