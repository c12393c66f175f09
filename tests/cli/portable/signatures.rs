//! `--signing-key`, `sign`, `--signer` and `--verify-first`.

mod rot;

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::run::*;

const VIAS: [Via; 3] = [Via::Name, Via::Redirection, Via::Pipe];
/// Several runs of segments.
const LEN: usize = 9 * SEGMENT + 7;

/// The corpus has the key of seed 7.
fn ssh_key(seed: u8, comment: &str) -> PrivateKey {
    let mut key = PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32]));
    key.set_comment(comment);
    key
}

fn corpus(name: &str) -> Vec<u8> {
    fs::read(format!("{ROOT}/tests/corpus/signature-v1/{name}")).unwrap()
}

impl Sandbox {
    /// With the SSH keys `web1` and `web2`, and `len` bytes in `f`. `web1` has signed `f.aegisx`,
    /// under the label `etc`.
    pub fn with_signed_file(len: usize) -> Self {
        let sandbox = Self::new();
        for (seed, name) in [(7, "web1"), (8, "web2")] {
            let key = ssh_key(seed, &format!("root@{name}"));
            sandbox.write(name, key.to_openssh(LineEnding::LF).unwrap());
            sandbox.write(&format!("{name}.pub"), key.public_key().to_openssh().unwrap());
        }
        sandbox
            .write("f", data(len))
            .aegisx("encrypt -k key --signing-key web1 --label etc f")
            .ok();
        sandbox
    }

    /// The value of a line of the statement in `name`.
    fn stated(&self, name: &str, field: &str) -> String {
        let text = String::from_utf8(self.read(name)).unwrap();
        text.lines().find_map(|line| line.strip_prefix(&format!("{field}: "))).unwrap().into()
    }

    /// Has `web1` sign a changed copy of the statement of `f.aegisx`, into `name`.
    fn restate(&self, name: &str, namespace: &str, change: impl FnOnce(&str) -> String) {
        let text = String::from_utf8(self.read("f.aegisx.sig")).unwrap();
        let message = change(text.split_once("-----").unwrap().0);
        let signature =
            ssh_key(7, "").sign(namespace, HashAlg::Sha512, message.as_bytes()).unwrap();
        self.write(name, message + &signature.to_pem(LineEnding::LF).unwrap());
    }

    /// Every way to read `file` with `flags` must fail as described, and release nothing.
    #[track_caller]
    fn rejects(&self, flags: &str, file: &str, code: i32, message: &str) {
        for command in [
            "verify --no-key",
            "verify -k key",
            "decrypt -k key -o out",
            "decrypt -k key -o -",
            "decrypt -k key --length 1 -o -",
        ] {
            let ran = self.aegisx(format!("{command} {flags} {file}")).refuses(code, message);
            assert!(ran.stdout.is_empty(), "{command}");
        }
    }

    #[track_caller]
    pub fn accepts(&self, file: &str) {
        self.aegisx(format!("verify --no-key --signer web1.pub --label etc {file}")).ok();
    }
}

#[test]
fn the_corpus_has_its_outcomes_and_sign_states_the_same_digests() {
    let sandbox = Sandbox::with_signed_file(0);
    sandbox
        .write("key", hex::encode((0..32).collect::<Vec<u8>>()))
        .write("signers", corpus("signers"));
    let manifest: Value = serde_json::from_slice(&corpus("manifest.json")).unwrap();
    for case in manifest["cases"].as_array().unwrap() {
        sandbox.write("x", corpus(case["file"].as_str().unwrap()));
        sandbox.write("x.sig", corpus(case["signature"].as_str().unwrap()));
        let code = case["exit"].as_i64().unwrap() as i32;
        let released = sandbox.aegisx("decrypt -k key --signer signers x -o -").run().exits(code);
        assert!(released.stdout == data(case["length"].as_u64().unwrap_or(0) as usize), "{case}");
        let report = sandbox.aegisx("verify --no-key --json --signer signers x").run().exits(code);
        for field in ["signer", "label"] {
            assert_eq!(report.json()["signature"][field], case[field]);
        }
        if code == 0 {
            sandbox.aegisx("sign -f --signing-key web1 --signature ours x").ok();
            assert_eq!(sandbox.stated("ours", "digest"), sandbox.stated("x.sig", "digest"));
        }
    }
}

#[test]
fn a_signed_file_is_read_every_way() {
    let sandbox = Sandbox::with_signed_file(LEN);
    let trust = "-k key --signer web2.pub --signer web1.pub --label etc --max-age 1h --signature s";
    for (shape, via) in ["--segment-size 4K", "--pad", "--armor"].into_iter().zip(VIAS.iter().rev())
    {
        let encrypt =
            format!("encrypt -k key {shape} -f --signing-key web1 --label etc --signature s");
        sandbox.write("x", sandbox.aegisx(encrypt).pipe(data(LEN)).ok().stdout);
        for via in [Via::Name, *via] {
            let run =
                |command: &str| sandbox.aegisx(format!("{command} {trust}")).input(via, "x").ok();
            run("verify");
            run("decrypt -f -o out");
            assert!(sandbox.read("out") == data(LEN) && run("decrypt -o -").stdout == data(LEN));
            let range = run("decrypt --offset 70000 --length 300000 -o -");
            assert!(range.stdout == data(LEN)[70_000..370_000]);
            sandbox.aegisx("sign -f --signing-key web2 --signature t").input(via, "x").ok();
            assert_eq!(sandbox.stated("t", "digest"), sandbox.stated("s", "digest"));
        }
    }
    let piped = sandbox.aegisx("verify --no-key --signer web1.pub --signature - x");
    piped.pipe(sandbox.read("s")).ok();
}

#[test]
fn a_resealed_segment_releases_nothing() {
    let sandbox = Sandbox::with_signed_file(0);
    sandbox.write("key", hex::encode((0..32).collect::<Vec<u8>>()));
    sandbox.write("x", corpus("resealed.aegisx")).write("s", corpus("signed.aegisx.sig"));
    assert!(sandbox.decrypt("-k key", "x")[4096..].starts_with(b"forged"));
    for via in VIAS {
        for command in ["verify", "decrypt -o out", "decrypt -o -", "decrypt --length 9 -o -"] {
            let run = sandbox.aegisx(format!("{command} -k key --signer web1.pub --signature s"));
            assert!(run.input(via, "x").refuses(7, "not what was signed").stdout.is_empty());
        }
    }
    sandbox.rejects("--signer web1.pub --signature s", "x", 7, "not what was signed");
}

#[test]
fn each_wrong_signature_has_its_own_message() {
    let sandbox = Sandbox::with_signed_file(10);
    let time = sandbox.stated("f.aegisx.sig", "time");
    let (now, hour) = (SystemTime::now(), Duration::from_hours(1));
    for (name, then) in [("old", now - 37 * hour), ("future", now + hour)] {
        let then = humantime::format_rfc3339_seconds(then).to_string();
        sandbox.restate(name, "aegisx", |text| text.replace(&time, &then));
    }
    sandbox.restate("git", "git", str::to_owned);
    sandbox.restate("newer", "aegisx", |text| format!("{text}host: web1\n"));
    sandbox.aegisx("encrypt -k key --signing-key web1 -o g f").ok();
    sandbox.aegisx("sign --signing-key web1 --signature bare f.aegisx").ok();
    sandbox.aegisx("sign --signing-key web2 --signature foreign f.aegisx").ok();
    sandbox.edit("f.aegisx.sig", "altered", |text| text[18] = b'2');
    sandbox.write("rsa", corpus("rsa.sig")).write("certificate", corpus("certificate.sig"));
    sandbox.write("gpg", [0x89, 1, 0x33, 4]).write("huge", vec![b'\n'; 70_000]);

    sandbox.rejects("--signer web1.pub --signature absent", "f.aegisx", 7, "no signature");
    sandbox.rejects("--signer web1.pub --label db", "f.aegisx", 7, "has the label \"etc\"");
    for (name, code, message) in [
        ("old", 7, "too old"),
        ("future", 7, "from the future"),
        ("git", 7, "in the namespace \"git\""),
        ("g.sig", 7, "stale signature"),
        ("bare", 7, "wrong label: the signature has none"),
        ("foreign", 7, "is not among the signers"),
        ("altered", 4, "was altered"),
        ("rsa", 7, "\"ssh-rsa\""),
        ("certificate", 7, "\"ssh-ed25519-cert-v01@openssh.com\""),
        ("gpg", 7, "not one that aegisx wrote"),
        ("huge", 7, "larger than 64 KiB"),
        ("newer", 5, "needs a newer aegisx"),
    ] {
        for command in ["verify --no-key", "decrypt -k key -o -"] {
            let flags = format!("--signer web1.pub --label etc --max-age 36h --signature {name}");
            let ran = sandbox.aegisx(format!("{command} {flags} f.aegisx")).refuses(code, message);
            assert!(ran.stdout.is_empty());
        }
    }
    let old = "verify --no-key --signer web1.pub --signature old f.aegisx";
    sandbox.aegisx(old).ok();
    sandbox.aegisx(format!("{old} --max-age 2d")).ok();
    sandbox.aegisx(format!("{old} --max-age 90M")).refuses(7, "too old");
    let piped = sandbox.aegisx("decrypt -k key --signer web1.pub").input(Via::Pipe, "f.aegisx");
    piped.refuses(7, "name it with --signature");
}

#[test]
fn only_a_checked_signature_is_reported() {
    let sandbox = Sandbox::with_signed_file(10);
    let time = sandbox.stated("f.aegisx.sig", "time");
    let fingerprint = "SHA256:z/fSv0Z0RZS+Lccbc6ZoOWwt/fbj1VFJGSBKQbo4icE";
    let report = sandbox.aegisx("verify -k key --json --signer web1.pub f.aegisx").ok().json();
    let signed = json!({
        "signer": "root@web1", "fingerprint": fingerprint, "key_type": "ssh-ed25519",
        "time": time, "label": "etc",
    });
    assert_eq!(report["signature"], signed);
    let failed = sandbox.aegisx("verify -k key --json --signer web2.pub f.aegisx").run().exits(7);
    assert_eq!(
        (&failed.json()["ok"], failed.json().get("signature")),
        (&json!(false), Some(&Value::Null))
    );

    let unchecked = || {
        ["verify -v --json -k key", "decrypt -v -k key -o -", "inspect --json"].map(|command| {
            let ran =
                sandbox.aegisx(format!("{command} f.aegisx")).run().exits(0).never_says("sign");
            (ran.stdout, ran.stderr)
        })
    };
    let with_signature = unchecked();
    sandbox.aegisx("verify --no-key f.aegisx").refuses(1, "nothing to check it with");
    sandbox.write("f.aegisx.sig", "-----BEGIN PGP SIGNATURE-----");
    assert_eq!(with_signature, unchecked());
    fs::remove_file(sandbox.path("f.aegisx.sig")).unwrap();
    assert_eq!(with_signature, unchecked());
}

#[test]
fn a_label_is_normalized_bounded_and_escaped() {
    let sandbox = Sandbox::with_signed_file(10);
    let sign =
        |label: &str| sandbox.aegisx("sign -f --signing-key web1 f.aegisx --label").args([label]);
    let verify = |flags| sandbox.aegisx(format!("verify --no-key --signer named f.aegisx {flags}"));
    sandbox.edit("web1.pub", "named", |line| line.extend("\x1b[2J\u{9b}".bytes()));
    sign("cafe\u{301}\u{202e}").ok();
    assert_eq!(sandbox.stated("f.aegisx.sig", "label"), "café\u{202e}");
    let passed = verify("-v --json --label cafe\u{301}\u{202e}").run().exits(0);
    assert_eq!(passed.json()["signature"]["label"], "café\u{202e}");
    for ran in [passed, verify("--json --label other").run().exits(7)] {
        let ran = ran.says("café\\u{202e}");
        assert!(!(ran.text().to_owned() + &ran.stderr).contains(['\u{202e}', '\x1b', '\u{9b}']));
    }
    sign("a\ntime: 1").refuses(2, "control character").never_says("a\nt");
    sign("").refuses(2, "empty");
    sign(&"é".repeat(513)).refuses(2, "1,024 bytes");
}

#[test]
fn a_signature_survives_every_rekey_but_a_new_payload() {
    for len in [10, LARGE] {
        let sandbox = Sandbox::with_signed_file(len);
        let signature = sandbox.read("f.aegisx.sig");
        let first = super::rekey::slot_id(&sandbox, "f.aegisx", 1);
        for mode in [
            "-k key --add --new-key other",
            &format!("-k other --remove-slot {first}"),
            "-k other --new-key key",
            "-k key --only --new-key other",
        ] {
            sandbox.aegisx(format!("rekey -q {mode} f.aegisx")).ok();
            sandbox.accepts("f.aegisx");
        }
        sandbox.edit("f.aegisx", "f.aegisx", |file| file[50] ^= 1);
        sandbox.aegisx("rekey -k other --repair f.aegisx").run().exits(0);
        assert!(sandbox.decrypt("-k other --signer web1.pub", "f.aegisx") == data(len));

        let reencrypt = sandbox.aegisx("rekey -k other --reencrypt --new-key key f.aegisx");
        reencrypt.refuses(1, "it is signed");
        assert_eq!(sandbox.read("f.aegisx.sig"), signature);
    }
}

#[test]
fn nothing_at_a_signatures_name_is_replaced_without_force() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.aegisx("sign --signing-key web2 f.aegisx").refuses(1, "f.aegisx.sig: already exists");
    sandbox.write("g.sig", "gpg's");
    sandbox.aegisx("encrypt -k key --signing-key web1 -o g f").refuses(1, "g.sig: already exists");
    sandbox.aegisx("encrypt -k key -o g f").ok();
    sandbox.aegisx("encrypt -k key -f --signing-key web1 --label etc -o g f").ok();
    sandbox.accepts("g");

    sandbox.aegisx("encrypt -k key -f -o g f").run().exits(0).says("g.sig: removed");
    assert!(!sandbox.has("g.sig"));
    sandbox.aegisx("sign -f --signing-key web1 --label etc g").ok();
    sandbox.accepts("g");
}

#[test]
fn no_output_takes_the_place_of_a_key_or_of_the_data() {
    let sandbox = Sandbox::with_signed_file(10);
    let encrypt = |flags| sandbox.aegisx(format!("encrypt -k key -f --signing-key web1 {flags}"));
    encrypt("f --signature web1").refuses(1, "same file as a key");
    encrypt("f --signature f").refuses(1, "same file as an input");
    encrypt("f --signature ./f.aegisx").refuses(1, "its own companion");
    sandbox.write("x", "");
    encrypt("f -o - --signature x").append_to("x").refuses(1, "its own companion");
    encrypt("f -o web1").refuses(1, "same file as a key");
    encrypt("--rm web1").refuses(1, "credential");
    let sign =
        |place| sandbox.aegisx(format!("sign -f --signing-key web1 f.aegisx --signature {place}"));
    sign("web1").refuses(1, "same file as a key");
    sign("f.aegisx").refuses(1, "its own companion");
    sandbox.folders(&["d"]).aegisx("encrypt -k key -a -o g f").ok();
    sign("g").refuses(1, "is an encrypted file");
    encrypt("f --signature d/../f.aegisx").refuses(1, "its own companion");
    encrypt("f -o new --signature d/../NEW").refuses(1, "its own companion");
    let decrypt =
        |to| sandbox.aegisx(format!("decrypt -k key -f --signer web1.pub f.aegisx -o {to}"));
    decrypt("web1.pub").refuses(1, "same file as a key");
    decrypt("f.aegisx.sig").refuses(1, "same file as a companion");
}

#[test]
fn a_tree_is_signed_checked_and_removed_with_its_signatures() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.folders(&["d"]);
    (0..20).for_each(|number| _ = sandbox.write(&format!("d/{number}"), data(number)));
    let encrypt = "encrypt -k key --signing-key web1 --label etc --recursive d";
    sandbox.aegisx(encrypt).ok();
    sandbox.aegisx(format!("{encrypt} -f --rm -q")).ok();
    assert_eq!(fs::read_dir(sandbox.path("d")).unwrap().count(), 40);
    sandbox.accepts("--recursive d");
    sandbox.aegisx("sign -f --signing-key web2 --recursive d").ok();

    sandbox.write("d/7.aegisx.sig", "gpg's").write("d/8.aegisx.sig", "gpg's");
    sandbox.aegisx("decrypt -k key --rm d/7.aegisx").ok();
    let decrypt = sandbox.aegisx("decrypt -k key --signer web2.pub --rm --recursive d");
    decrypt.run().exits(7).says("1 of 19 files failed");
    for number in 0..20 {
        let left =
            ["", ".aegisx", ".aegisx.sig"].map(|end| sandbox.has(&format!("d/{number}{end}")));
        assert_eq!(left, [number != 8, number == 8, number == 7 || number == 8], "{number}");
    }
}

#[test]
fn nightly_runs_in_place_leave_earlier_signatures_alone() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.folders(&["d"]);
    for (day, signing) in [("mon", true), ("tue", true), ("wed", false)] {
        let signing = if signing { "--signing-key web1 --label etc" } else { "" };
        sandbox.write(&format!("d/{day}"), day);
        sandbox.aegisx(format!("encrypt -q -k key {signing} --rm --recursive d")).ok();
    }
    assert_eq!(fs::read_dir(sandbox.path("d")).unwrap().count(), 5);
    sandbox.accepts("d/mon.aegisx d/tue.aegisx");
    sandbox.aegisx("encrypt -k key --signing-key web1 --recursive d --output-dir vault").ok();
    assert_eq!(
        sandbox.decrypt("-k key", "vault/mon.aegisx.sig.aegisx"),
        sandbox.read("d/mon.aegisx.sig")
    );
}

#[test]
fn removing_a_copy_keeps_the_signature_of_the_original() {
    let sandbox = Sandbox::with_signed_file(10);
    sandbox.edit("f.aegisx", "a.aegisx", |_| ()).edit("f.aegisx", "b.aegisx", |_| ());
    sandbox.edit("f.aegisx.sig", "loose", |_| ());
    sandbox.aegisx("decrypt -k key --signer web1.pub --rm a.aegisx --signature f.aegisx.sig").ok();
    sandbox.aegisx("decrypt -k key --signer web1.pub --rm b.aegisx --signature loose").ok();
    assert!(!sandbox.has("a.aegisx") && !sandbox.has("loose"));
    sandbox.accepts("f.aegisx");
}

#[test]
fn flags_that_would_mislead_are_refused() {
    let sandbox = Sandbox::with_signed_file(10);
    for (arguments, message) in [
        ("verify -k key --label etc f.aegisx", "--signer"),
        ("decrypt -k key --max-age 1h f.aegisx", "--signer"),
        ("verify -k key --signature f.aegisx.sig f.aegisx", "--signer"),
        ("verify -k key --quick --signer web1.pub f.aegisx", "cannot be used with"),
        ("decrypt -k key --salvage --signer web1.pub f.aegisx", "cannot be used with"),
        ("decrypt -k key --salvage --verify-first f.aegisx", "cannot be used with"),
        ("verify -k key --signer web1.pub --max-age 36 f.aegisx", "its unit"),
        ("verify -k key --signer web1.pub --signature s f.aegisx f", "of one file"),
        ("verify -k key --signer web1.pub --signature -", "stdin cannot carry both"),
        ("verify -k key --signer -", "stdin cannot carry both"),
        ("encrypt -k key --label etc -o g f", "--signing-key"),
        ("encrypt -k key --signing-key web1 -o - f", "--signature"),
        ("encrypt -k key --signing-key web1 --signature - -o g f", "a regular file"),
        ("sign f.aegisx", "--signing-key"),
        ("sign --signing-key web1", "--signature"),
    ] {
        assert!(sandbox.aegisx(arguments).refuses(2, message).stdout.is_empty());
    }
    sandbox.write("rsa.pub", corpus("rsa.pub"));
    sandbox.aegisx("verify -k key --signer rsa.pub f.aegisx").refuses(1, "\"ssh-rsa\"");
    sandbox.aegisx("sign -f --signing-key rsa.pub f.aegisx").refuses(1, "\"ssh-rsa\"");
    sandbox.aegisx("sign -f --signing-key key f.aegisx").refuses(1, "SSH");
}

#[test]
fn damage_releases_nothing_and_a_cut_file_is_not_signed() {
    let sandbox = Sandbox::with_signed_file(LEN);
    sandbox.edit("f.aegisx", "cut", |file| file.truncate(LEN - 100));
    sandbox.edit("f.aegisx", "flipped", |file| file[LEN - 100] ^= 1);
    sandbox.edit("f.aegisx", "longer", |file| file.push(1));
    for name in ["cut", "flipped", "longer"] {
        for via in VIAS {
            let decrypt =
                |flags| sandbox.aegisx(format!("decrypt -k key -o - {flags}")).input(via, name);
            assert!(!decrypt("").run().exits(4).stdout.is_empty());
            let signer = "--signer web1.pub --signature f.aegisx.sig";
            for flags in ["--verify-first", "--verify-first --length 1", signer] {
                assert!(decrypt(flags).run().exits(4).stdout.is_empty());
            }
        }
    }
    sandbox.aegisx("sign --signing-key web1 cut").refuses(4, "truncated");
    sandbox.aegisx("sign --signing-key web1 f").refuses(4, "not an aegisx file");
    for via in VIAS {
        let whole = sandbox.aegisx("decrypt -k key --verify-first -o -").input(via, "f.aegisx");
        assert!(whole.ok().stdout == data(LEN));
    }
}
