use bech32::{Bech32, Hrp};

use super::PluginRecipient;
use super::protocol::{self, Verdict};
use super::scripted::play;
use super::stanza::Stanza;
use crate::error::Error;
use crate::keys::Seed;
use crate::keys::schedule::secret_of;
use crate::{Encryptor, KeyType, Recipient, SecretKey};

/// Bytes 0 to 15.
const SEED: &str = "AAECAwQFBgcICQoLDA0ODw";

fn seed() -> Seed {
    Seed::new(std::array::from_fn(|i| i as u8))
}

fn encode(prefix: &str) -> String {
    bech32::encode::<Bech32>(Hrp::parse(prefix).unwrap(), b"some key").unwrap()
}

#[test]
fn a_stanza_has_one_spelling() {
    let full = "A".repeat(64);
    for (text, body_len) in
        [("-> a\n\n".into(), 0), ("-> a b\nAA\n".into(), 1), (format!("-> a\n{full}\n\n"), 48)]
    {
        let stanzas = Stanza::parse_all(text.as_bytes()).unwrap();
        assert_eq!((stanzas.len(), stanzas[0].body.len()), (1, body_len));
        assert_eq!(*Stanza::text_of(&stanzas), text.as_bytes());
    }
    let others = ["->a\n\n", "-> \n\n", "-> a  b\n\n", "-> a \n\n", "-> é\n\n", "-> a\r\n\r\n"];
    let bodies = [
        "",
        "AA",
        "AB\n",
        "A\n",
        "AA==\n",
        "AA\n\n",
        &format!("{full}\n"),
        &format!("{full}AAAA\n"),
    ];
    for text in others.map(String::from).into_iter().chain(bodies.map(|it| format!("-> a\n{it}"))) {
        assert!(Stanza::parse_all(text.as_bytes()).is_none(), "{text:?}");
    }
}

#[test]
fn every_command_gets_its_response() {
    let script = "-> grease x\nAA\n-> msg\nG1syShs\n-> confirm eWVz bm8\nb2s/\n-> request-public\nd2hv\n\
        -> request-secret\nUElO\n-> labels b a\n\n-> recipient-stanza 0 t arg\nAA\n-> done\n\n";
    let key = Stanza::new(&["add-recipient", "R"], &[]);
    let played = play(script.as_bytes(), |it| it.wrap(key, &seed()));
    let (stanzas, labels) = played.outcome.unwrap();
    assert_eq!(*Stanza::text_of(&stanzas), b"-> t arg\nAA\n");
    assert_eq!(Vec::from_iter(labels), ["a", "b"]);
    assert_eq!(played.shown, ["\\u{1b}[2J\\u{1b}", "ok? yes/no", "who", "PIN"]);
    let expected = format!(
        "-> add-recipient R\n\n-> wrap-file-key\n{SEED}\n-> extension-labels\n\n-> done\n\n\
        -> unsupported\n\n-> ok\n\n-> ok yes\n\n-> ok\nbWU\n-> ok\nMTIzNA\n-> ok\n\n-> ok\n\n"
    );
    assert_eq!(String::from_utf8(played.sent).unwrap(), expected);
}

#[test]
fn a_wrap_that_is_not_whole_is_refused() {
    let stanza = "-> recipient-stanza 0 t\n\n";
    for (script, cause) in [
        ("-> done\n\n".into(), "no stanza"),
        (stanza.into(), "ended"),
        (format!("{stanza}-> error internal\nbm8\n-> done\n\n"), "says: no"),
        ("-> error recipient 0\nbm8\n".into(), "says: no"),
        ("-> recipient-stanza 1 t\n\n".into(), "malformed"),
        ("-> recipient-stanza 0\n\n".into(), "malformed"),
        ("-> labels a a\n\n".into(), "twice"),
        ("-> labels\n\n-> labels\n\n".into(), "twice"),
        ("-> confirm\n\n".into(), "malformed"),
        ("-> confirm !\n\n".into(), "malformed"),
        ("-> x\n\n".repeat(1000), "1,000 commands"),
    ] {
        let played = play(script.as_bytes(), |it| it.wrap(Stanza::new(&["key"], &[]), &seed()));
        let fault = played.outcome.err().unwrap().to_string();
        assert!(fault.contains(cause), "{script}: {fault}");
    }
}

#[test]
fn an_unwrap_ends_in_a_seed_a_shrug_or_an_error() {
    let key = format!("-> file-key 0\n{SEED}\n");
    for (script, expected) in [
        (format!("{key}-> done\n\n"), "opened"),
        ("-> done\n\n".into(), "not mine"),
        ("-> error stanza 0 0\nbm8\n-> done\n\n".into(), "this slot: says: no"),
        ("-> error identity 0\nbm8\n-> done\n\n".into(), "says: no"),
        (format!("{key}{key}"), "broke"),
        (format!("-> file-key 1\n{SEED}\n"), "broke"),
        ("-> file-key 0\nAA\n".into(), "broke"),
    ] {
        let offered = [Stanza::new(&["t", "arg"], &[0])];
        let played = play(script.as_bytes(), |it| it.unwrap(Stanza::new(&["id"], &[]), &offered));
        assert!(played.sent.starts_with(b"-> id\n\n-> recipient-stanza 0 t arg\nAA\n-> done\n\n"));
        let outcome = match played.outcome {
            Ok(Verdict::Opened(opened)) if opened == seed() => "opened".into(),
            Ok(Verdict::Opened(_)) => "another seed".into(),
            Ok(Verdict::NotMine) => "not mine".into(),
            Ok(Verdict::Failed(fault)) => format!("this slot: {fault}"),
            Err(fault) => fault.to_string(),
        };
        assert!(outcome.starts_with(expected), "{script}: {outcome}");
    }
}

#[test]
fn the_secret_of_a_slot_has_a_known_answer() {
    // openssl kdf -keylen 32 -kdfopt digest:SHA256 -kdfopt hexkey:0001…0f -kdfopt 'info:aegisx v1 plugin' HKDF
    let expected = "354da3e97160e3fec171dd4641e4a1a9140a540f06b28241aa906e6492dc8184";
    assert_eq!(hex::encode(secret_of(&seed()).bytes()), expected);
}

#[test]
fn the_whole_prefix_picks_the_plugin() {
    for (prefix, name) in
        [("age1pq1x", "pq1x"), ("age1tagpq", "tagpq"), ("age1a-b_c.d+1", "a-b_c.d+1")]
    {
        let text = encode(prefix);
        assert_eq!(PluginRecipient::name_in(&text), Some(name));
        assert_eq!(text.to_uppercase().parse::<Recipient>().unwrap().to_string(), text);
    }
    for prefix in ["age", "age1pq"] {
        assert_eq!(PluginRecipient::name_in(&encode(prefix)), None);
    }
    for name in ["", "../x", "/bin/sh", "a\\b", "c:"] {
        let recipient = encode(&format!("age1{name}")).parse::<Recipient>().map(drop);
        let identity = encode(&format!("age-plugin-{name}-")).parse::<SecretKey>().map(drop);
        for refusal in [recipient, identity] {
            assert!(refusal.unwrap_err().to_string().contains("only letters"), "{name}");
        }
    }
}

#[test]
fn no_plugin_runs_without_a_host_and_no_identity_is_shown() {
    let text = encode("age-plugin-test-").to_uppercase();
    let key: SecretKey = text.parse().unwrap();
    let encryptor = Encryptor::new().key(&key);
    assert!(matches!(encryptor.check(), Err(Error::InvalidSettings(why)) if why.contains("host")));
    assert!(!format!("{encryptor:?} {key:?}").contains(&text[17..]));
    assert_eq!(protocol::printable(format!("bad {text}0000").as_bytes()), "bad (a secret key)");
    assert!(SecretKey::generate(KeyType::Plugin).is_err());
}
