//! The fuzz targets for keys, and for what plugins say.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Choices;
use crate::file::fixtures::{file_of, new_file};
use crate::keys::Seed;
use crate::keys::plugin::protocol::Verdict;
use crate::keys::plugin::scripted::{Transcript, play};
use crate::keys::plugin::stanza::Stanza;
use crate::{Decryptor, Error, KeyType, Keyring, Passphrase, Recipient, SecretKey, SshKey};

/// A key that is accepted is written back as itself. Checksums are mended on half the inputs.
pub fn key_text(input: &[u8]) {
    const PREFIXES: [&str; 7] = [
        "AEGISX-KEY-1",
        "AGE-SECRET-KEY-1",
        "AGE-SECRET-KEY-PQ-1",
        "AGE-PLUGIN-X-1",
        "age1",
        "age1pq1",
        "age1x1",
    ];
    let Some((&shape, text)) = input.split_first() else { return };
    let mended = PREFIXES
        .get(usize::from(shape) % (2 * PREFIXES.len()))
        .map(|prefix| crate::keys::encode_bech32(prefix, text));
    check_key_file(mended.as_ref().map_or(text, |mended| mended.as_bytes()));
}

fn check_key_file(text: &[u8]) {
    let keys = SecretKey::read_file(text).unwrap_or_default();
    for key in &keys {
        let (mut once, mut twice) = (Vec::new(), Vec::new());
        key.write_to(&mut once).unwrap();
        SecretKey::read_file(&once[..]).unwrap()[0].write_to(&mut twice).unwrap();
        let is_pair = matches!(key.key_type(), KeyType::X25519 | KeyType::PostQuantum);
        assert!(once == twice && key.recipient().is_some() == is_pair);
    }
    match Keyring::read(text) {
        Ok(all) => assert!(all.keys.len() == keys.len() || !all.protected.is_empty()),
        Err(error) => assert!(keys.is_empty() && is_plain(&error.to_string())),
    }
    let owners = Recipient::read_owners(text, drop);
    match Recipient::read_file(text, drop) {
        Ok(recipients) => {
            for recipient in &recipients {
                assert_eq!(recipient.to_string().parse::<Recipient>().unwrap(), *recipient);
            }
            // Naming them drops nobody.
            let named = Recipient::read_file_with_names(text, drop).unwrap();
            for list in [named, owners.unwrap()] {
                assert!(list.iter().map(|(recipient, _)| recipient).eq(&recipients));
            }
            // A key that runs on from a word is never lost.
            if text.last().is_some_and(u8::is_ascii_alphanumeric) && text.is_ascii() {
                let bob = "age1xkq8943ktzqdrth2x2ddlyfp8qu9rmfp528rka0fvhgd9ngkvf2qu2snyf";
                let joined = Recipient::read_file(&[text, bob.as_bytes()].concat()[..], drop);
                assert!(joined.ok().is_none_or(|all| all.contains(&bob.parse().unwrap())));
            }
        }
        Err(error) => assert!(is_plain(&error.to_string())),
    }
}

/// Changes to true key files and `authorized_keys` lines, or to what their base64 holds. A private
/// key that is accepted opens what is encrypted to its public half.
pub fn ssh_key(input: &[u8]) {
    const TEXTS: [&str; 4] = [
        include_str!("../tests/corpus/keys-v1/ssh"),
        include_str!("../tests/corpus/keys-v1/ssh-protected"),
        include_str!("../tests/corpus/keys-v1/protected"),
        concat!("no-pty,command=\"a # b\" ", include_str!("../tests/corpus/keys-v1/ssh.pub")),
    ];
    let mut choices = Choices(input);
    let (is_decoded, text) = (choices.byte() & 1 != 0, TEXTS[choices.below(TEXTS.len())]);
    let (start, len) = (choices.below(1024), choices.below(1024));
    let spliced = |bytes: &[u8]| {
        let (before, rest) = bytes.split_at(start % (bytes.len() + 1));
        [before, choices.0, &rest[len.min(rest.len())..]].concat()
    };
    let text = if is_decoded {
        let base64 = text.split("-----").nth(2).or(text.split(' ').nth(4)).unwrap().trim();
        let blob = spliced(&STANDARD.decode(base64.replace('\n', "")).unwrap());
        text.replace(base64, &STANDARD.encode(blob)).into_bytes()
    } else {
        spliced(text.as_bytes())
    };
    check_key_file(&text);

    let Ok(key) = SshKey::parse(&text) else { return };
    if !matches!(key.0.kdf(), ssh_key::Kdf::Bcrypt { rounds: 2.., .. })
        && let Ok(unlocked) = key.unlock(&Passphrase::new("café au lait").unwrap())
        && let Ok(secret) = unlocked.secret_key()
    {
        assert_eq!(secret.recipient(), key.recipient().ok());
    }
}

/// Any bytes as a slot's stanzas, and as a plugin's output. On half the inputs that output is
/// well-formed, and made of the protocol's own words.
pub fn plugin(input: &[u8]) {
    let Some((&shape, text)) = input.split_first() else { return };
    let stored = Stanza::parse_all(text);
    assert!(stored.as_ref().is_none_or(|stanzas| *Stanza::text_of(stanzas) == text));

    check_native_keys(shape, text);

    let script = if shape & 1 == 0 { text.to_vec() } else { well_formed(&mut Choices(text)) };
    let mut rest = &script[..];
    let said: Vec<_> = std::iter::from_fn(|| Stanza::read(&mut rest).ok())
        .take_while(|command| command.words()[0] != "done")
        .collect();
    let said = |kind| said.iter().filter(move |command| command.words()[0] == kind);
    let (key, seed) = (Stanza::new(&["add-identity", "KEY"], &[]), Seed::new([0xa5; 16]));

    let wrap = play(&script, |it| it.wrap(key.clone(), &seed));
    check_transcript(&wrap, &["add-identity", "wrap-file-key", "extension-labels"]);
    if let Ok((stanzas, _)) = wrap.outcome {
        // What is stored is all that was sent, and can be offered again.
        assert!(said("error").count() == 0 && !stanzas.is_empty());
        assert!(stanzas.iter().map(|it| &it.body).eq(said("recipient-stanza").map(|it| &it.body)));
        assert!(Stanza::parse_all(&Stanza::text_of(&stanzas)) == Some(stanzas));
    }

    let offered = stored.unwrap_or_default();
    let unwrap = play(&script, |it| it.unwrap(key, &offered));
    check_transcript(
        &unwrap,
        &[vec!["add-identity"], vec!["recipient-stanza"; offered.len()]].concat(),
    );
    match unwrap.outcome {
        Ok(Verdict::Opened(seed)) => assert!(*said("file-key").next().unwrap().body == *seed),
        Ok(Verdict::NotMine) => assert!(said("error").chain(said("file-key")).count() == 0),
        Ok(Verdict::Failed(fault)) => assert!(is_plain(&fault.to_string())),
        Err(_) => {}
    }
}

/// Native keys read the stanzas in a plugin's slot too. This changes one that age made for such a
/// key, and the slot that holds it must simply not open.
fn check_native_keys(shape: u8, text: &[u8]) {
    const KEYS_AND_STANZAS: [(&[u8], &[u8]); 2] = [
        (
            include_bytes!("../tests/corpus/age-slots-v1/x25519"),
            include_bytes!("../tests/corpus/age-slots-v1/x25519.stanza"),
        ),
        (
            include_bytes!("../tests/corpus/age-slots-v1/pq"),
            include_bytes!("../tests/corpus/age-slots-v1/pq.stanza"),
        ),
    ];
    let (key, stanza) = KEYS_AND_STANZAS[usize::from(shape >> 1 & 1)];
    let mut choices = Choices(&text[..text.len().min(60_000)]);
    let (before, rest) = stanza.split_at(choices.below(stanza.len() + 1));
    let after = &rest[choices.below(rest.len() + 1)..];
    let mut file = new_file(false);
    file.slots[0].type_byte = 5;
    file.slots[0].params = [&[0], before, choices.0, after].concat();
    let decryptor = Decryptor::new().key(&SecretKey::read_file(&key[..]).unwrap()[0]);
    assert!(matches!(decryptor.reader(&file_of(file, &[], false)[..]), Err(Error::WrongKey(_))));
}

fn well_formed(choices: &mut Choices) -> Vec<u8> {
    let words: Vec<_> = "recipient-stanza file-key labels error done msg confirm request-public \
        request-secret grease 0 1 stanza internal postquantum eWVz G1sySg"
        .split(' ')
        .collect();
    let mut commands = Vec::new();
    while !choices.0.is_empty() {
        let count = 1 + choices.byte() % 4;
        let head: Vec<_> =
            (0..count).map(|_| words[usize::from(choices.byte()) % words.len()]).collect();
        let body: Vec<_> = (0..choices.byte() % 100).map(|_| choices.byte()).collect();
        commands.push(Stanza::new(&head, &body));
    }
    commands.push(Stanza::new(&["done"], &[]));
    Stanza::text_of(&commands).to_vec()
}

/// Neither a file nor a plugin can make aegisx send other commands, or steer the terminal.
fn check_transcript<T>(transcript: &Transcript<T>, opening: &[&str]) {
    let sent = Stanza::parse_all(&transcript.sent).unwrap();
    let kinds: Vec<_> = sent.iter().map(|stanza| stanza.words()[0]).collect();
    let responses = kinds.strip_prefix(opening).unwrap().strip_prefix(&["done"]).unwrap();
    assert!(responses.iter().all(|kind| ["ok", "fail", "unsupported"].contains(kind)));
    let fault = transcript.outcome.as_ref().err().map(ToString::to_string);
    assert!(transcript.shown.iter().chain(&fault).all(|text| is_plain(text)));
}

fn is_plain(text: &str) -> bool {
    !text.contains(char::is_control)
}
