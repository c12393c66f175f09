//! Against the corpus, whose signatures OpenSSH made, and against statements that break each rule.

use std::time::{Duration, SystemTime};

use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use crate::*;

const FILE: &[u8] = include_bytes!("../../tests/corpus/signature-v1/signed.aegisx");
const TEXT: &str = include_str!("../../tests/corpus/signature-v1/signed.aegisx.sig");
const SIGNERS: &str = include_str!("../../tests/corpus/signature-v1/signers");

fn private_key() -> PrivateKey {
    Ed25519Keypair::from_seed(&[7; 32]).into()
}

fn signed_at() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_769_826_600)
}

fn verifier() -> Verifier {
    Verifier::new(Signer::read_file(SIGNERS.as_bytes()).unwrap())
}

fn accept_at(verifier: &Verifier, text: &[u8], now: SystemTime) -> Result<Claim> {
    verifier.accept(&Signature::read(text)?, &Header::parse(FILE)?, now)
}

fn accept(text: impl AsRef<[u8]>) -> Result<Claim> {
    accept_at(&verifier(), text.as_ref(), signed_at())
}

fn message() -> &'static str {
    TEXT.split_once("-----").unwrap().0
}

fn signed(message: &[u8]) -> Vec<u8> {
    let signature = private_key().sign("aegisx", HashAlg::Sha512, message).unwrap();
    [message, signature.to_pem(LineEnding::LF).unwrap().as_bytes()].concat()
}

#[test]
fn a_signature_has_the_very_bytes_that_openssh_made() {
    let digest = EncryptedFile::open(Source::reader(FILE)).unwrap().digest(drop).unwrap();
    let time = signed_at() + Duration::from_millis(999);
    let statement = Statement::new(digest, time, "web1/etc".parse().ok()).unwrap();
    let key = SigningKey::new(SshKey(private_key().into())).unwrap();
    assert_eq!(key.sign(&statement).unwrap().to_bytes(), TEXT.as_bytes());

    let Claim { signer, statement: read } = accept(TEXT).unwrap();
    assert_eq!((read, signer.name()), (statement, Some("ed25519")));
    assert_eq!(signer.fingerprint(), "SHA256:z/fSv0Z0RZS+Lccbc6ZoOWwt/fbj1VFJGSBKQbo4icE");
    assert_eq!(Signature::fixed_in(TEXT.as_bytes()).unwrap().unwrap(), FILE[..32]);
}

#[test]
fn a_signature_is_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}\r\n", TEXT.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let rewrapped = TEXT.replace("dq\n6+", "dq6+");
    assert_ne!(rewrapped, TEXT);
    let others = [
        TEXT.trim_end().into(),
        TEXT.replace('\n', " \t\n"),
        TEXT.replace('\n', "\r"),
        rewrapped,
        windows,
    ];
    for text in others.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(accept(&text).unwrap(), accept(TEXT).unwrap());
        assert_eq!(Signature::fixed_in(&text[..]).unwrap().unwrap(), FILE[..32]);
    }
}

#[test]
fn every_flip_and_cut_is_rejected() {
    let verifier = verifier();
    for offset in 0..TEXT.len() - 1 {
        let mut flipped = TEXT.as_bytes().to_vec();
        flipped[offset] ^= 1;
        for text in [&flipped, &TEXT.as_bytes()[..offset]] {
            let outcome = accept_at(&verifier, text, signed_at());
            assert!(matches!(outcome, Err(Error::Signature(_))), "{offset}: {outcome:?}");
        }
    }
}

#[test]
fn a_changed_byte_is_damage_and_never_another_signer_or_key_type() {
    let others = [
        include_str!("../../tests/corpus/signature-v1/ecdsa-256.sig"),
        include_str!("../../tests/corpus/signature-v1/sk-ed25519.sig"),
    ];
    for (text, bits) in [(TEXT, 0..8), (others[0], 0..1), (others[1], 4..5)] {
        Signature::read(text.as_bytes()).unwrap().check_intact().unwrap();
        for (offset, bit) in (0..text.len()).flat_map(|at| bits.clone().map(move |bit| (at, bit))) {
            let mut changed = text.as_bytes().to_vec();
            changed[offset] ^= 1 << bit;
            let outcome = accept(&changed);
            let is_damage = matches!(
                outcome,
                Err(Error::Signature(Rejection::Altered | Rejection::Malformed(_)))
            );
            assert!(is_damage && Signature::resembles(&changed), "{offset}, {bit}: {outcome:?}");
        }
    }
    let older_version = TEXT.replace("U1NIU0lHAAAAAQ", "U1NIU0lHAAAAAA");
    assert!(Signature::read(older_version.as_bytes()).is_err());
    assert!(!Signature::resembles(&TEXT.as_bytes()[message().len()..]));
}

#[test]
fn any_other_line_is_unsupported_only_once_the_signature_holds() {
    let [magic, file, digest, time, label] = message().lines().collect::<Vec<_>>()[..] else {
        panic!()
    };
    let lines = |lines: &[&str]| lines.join("\n") + "\n";
    let others = [
        lines(&[magic, file, digest, time, label, "host: web1"]),
        lines(&[magic, file, digest, time, label, label]),
        lines(&[magic, file, digest, time, label, ""]),
        lines(&[magic, file, digest, label, time]),
        lines(&[magic, file, time, label]),
        lines(&["note", magic, file, digest, time]),
        message().replace("v1", "v2"),
        message().replace("fd80", "FD80"),
        message().replace(":00Z", ":00.0Z"),
        message().replace("01-31", "02-31"),
        message().replace("web1/etc", ""),
        message().replace("web1/etc", "cafe\u{301}"),
        message().replace("web1/etc", "\x1b[2J"),
        message().replace("web1/etc", &"x".repeat(1025)),
    ];
    for other in others {
        let unsigned = accept(TEXT.replace(message(), &other));
        assert!(matches!(unsigned, Err(Error::Signature(Rejection::Altered))), "{other}");
        assert!(matches!(accept(signed(other.as_bytes())), Err(Error::Unsupported(_))), "{other}");
    }
    assert!(matches!(accept(format!("{TEXT}label: db\n")), Err(Error::Unsupported(_))));
    let spaced = accept(signed(message().replace("etc", "etc ").as_bytes())).unwrap();
    assert_eq!(spaced.statement.label().unwrap().as_str(), "web1/etc ");
    let longest = message().replace("web1/etc", &"x".repeat(1024));
    assert!(accept(signed(longest.as_bytes())).is_ok());
}

#[test]
fn the_time_is_judged_to_the_second() {
    let (second, hour) = (Duration::from_secs(1), Duration::from_hours(1));
    let at = |now| accept_at(&verifier().max_age(hour), TEXT.as_bytes(), now);
    assert!(at(signed_at() + hour).is_ok() && at(signed_at() - 300 * second).is_ok());
    let (old, early) = (at(signed_at() + hour + second), at(signed_at() - 301 * second));
    assert!(matches!(old, Err(Error::Signature(Rejection::TooOld { .. }))));
    assert!(matches!(early, Err(Error::Signature(Rejection::FromFuture { .. }))));

    let digest = *accept(TEXT).unwrap().statement.digest();
    for time in [SystemTime::UNIX_EPOCH - second, signed_at() + 8000 * 366 * 24 * hour] {
        assert!(Statement::new(digest, time, None).is_err());
    }
}

#[test]
fn endless_input_is_refused() {
    let signature = Signature::read(std::io::repeat(b'\n'));
    assert!(matches!(signature, Err(Error::Signature(Rejection::Malformed(_)))));
    assert!(matches!(Signer::read_file(std::io::repeat(b'\n')), Err(Error::OverLimit(_))));
}

#[test]
fn a_signer_is_named_by_its_principals_or_its_comment() {
    let key = private_key().public_key().to_openssh().unwrap();
    for (line, name) in [
        (key.clone(), None),
        (format!("{key} root@web1 at \"home"), Some("root@web1 at \"home")),
        (format!(" a@b,*@c\t{}\tcomment", key.replace(' ', "\t ")), Some("a@b,*@c")),
        (format!("\"Ann Lee\" {key}"), Some("Ann Lee")),
        (format!("\u{feff}# ours\r\n\r\n\u{feff}{key} x\r\n"), Some("x")),
    ] {
        let signers = Signer::read_file(line.as_bytes()).unwrap();
        let claim = accept_at(&Verifier::new(signers), TEXT.as_bytes(), signed_at()).unwrap();
        assert_eq!(claim.signer.name(), name);
    }
}

#[test]
fn no_malformed_line_of_signers_is_skipped_and_no_restriction_ignored() {
    let key = private_key().public_key().to_openssh().unwrap();
    let refusal = |text: &str| Signer::read_file(text.as_bytes()).unwrap_err().to_string();
    let restricted = [
        "cert-authority",
        "from=\"10.0.0.1\"",
        "command=\"a b\",no-pty",
        "No-Touch-Required",
        "@revoked",
        "namespaces=\"git\"",
        "a@b no-pty",
    ];
    let others = [
        (key[..key.len() - 4].into(), "damaged or cut short"),
        (private_key().to_openssh(LineEnding::LF).unwrap().to_string(), "a private key"),
        ("age1qqqq".into(), "expected an SSH public key"),
    ];
    let restricted = restricted.map(|before| (format!("{before} {key}"), "it has options"));
    for (line, why) in restricted.into_iter().chain(others) {
        let error = refusal(&format!("{key}\n{line}"));
        assert!(error.starts_with("line 2: ") && error.contains(why), "{line}: {error}");
    }
    for (line, why) in [
        (format!("a@b namespaces=\"git\" {key}"), "do not include aegisx"),
        (format!("a@b valid-before=\"20200101\" {key}"), "has expired"),
        (format!("*@b cert-authority {key}"), "certificate authority"),
        (include_str!("../../tests/corpus/signature-v1/rsa.pub").into(), "\"ssh-rsa\""),
        (key.replace("ed25519 ", "ed25519-cert-v01@openssh.com "), "-cert-v01@openssh.com"),
    ] {
        assert!(refusal(&line).contains(why), "{line}");
        assert_eq!(Signer::read_file(format!("{key}\n{line}").as_bytes()).unwrap().len(), 1);
    }
    assert!(Signer::read_file(&b"# nobody\n"[..]).is_err());
}
