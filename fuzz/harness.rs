//! The bodies of the fuzz targets. They need the crate's insides, so `src/lib.rs` includes this
//! file when it is built for fuzzing.

mod keys;

use std::io::{Cursor, Read, Seek, SeekFrom};
use std::sync::LazyLock;

pub use self::keys::{key_text, plugin, ssh_key};
#[cfg(feature = "cli")]
pub use crate::archive::fuzz::{index, tar};
use crate::details::{Completeness, Leftover, NewFile};
use crate::file::fixtures::*;
use crate::format::{self, Header};
use crate::io::armor::{Armor, ArmorReader};
use crate::{EncryptedFile, KeyType, Passphrase, SecretKey};

/// Takes numbers off the front of the fuzzer's input, and zeros once it runs out.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn below(&mut self, bound: usize) -> usize {
        u32::from_le_bytes([self.byte(), self.byte(), self.byte(), 0]) as usize % bound
    }
}

/// Any fixed fields and any slot list, behind a true checksum and mac and beside a slot that opens.
pub fn header(input: &[u8]) {
    static KEYS: LazyLock<[SecretKey; 3]> = LazyLock::new(|| {
        let generate = |kind| SecretKey::generate(kind).unwrap();
        [key(), generate(KeyType::X25519), generate(KeyType::PostQuantum)]
    });
    let _ = Header::parse(input);
    let Some((changes, list)) = input.split_first_chunk::<6>() else { return };
    let NewFile { fixed, file_key, slots, .. } = new_file(false);
    let good = file_key.header(fixed, &slots, 167).unwrap();
    let (prefix, good_slot) = good.split_mac().0.split_at(36);
    let mut bytes =
        if changes[5] & 1 == 0 { [prefix, good_slot, list] } else { [prefix, list, good_slot] }
            .concat();
    bytes[11..16].iter_mut().zip(changes).for_each(|(byte, change)| *byte ^= change);
    let len = bytes.len() as u32 + 48;
    bytes[32..36].copy_from_slice(&len.to_le_bytes());
    bytes.extend(file_key.mac(fixed, &bytes));
    bytes.extend(format::checksum(&bytes));

    // One flipped bit takes the header through the code that mends damaged copies.
    let mut flipped = bytes.clone();
    flipped[usize::from(changes[5]) % bytes.len()] ^= 1;
    let decryptor = KEYS.iter().fold(decryptor().kdf_limit(32 << 10), |all, key| all.key(key));
    let with_passphrase = decryptor.clone().passphrase(&Passphrase::new("x").unwrap());
    if let Ok(mut file) = EncryptedFile::recover(source(&flipped, true, 0))
        && let Ok(file) = file.unlock(&with_passphrase)
    {
        assert!(file.header().fixed == fixed);
    }

    let Ok(mut file) = EncryptedFile::open(source(&bytes, true, 0)) else { return };
    let header = file.header().clone();
    assert!(
        file_key.header(header.fixed, &header.slots, header.len()).unwrap().split_mac().0
            == header.split_mac().0
    );
    let opens = header.fixed == fixed && header.slots.contains(&slots[0]);
    assert_eq!([decryptor, with_passphrase].map(|by| file.unlock(&by).is_ok()), [opens; 2]);
}

struct Damaged {
    /// None if the padding is malformed.
    data: Option<Vec<u8>>,
    file: Vec<u8>,
    is_intact: bool,
}

/// An authentic file, perhaps with any count after its padding, and then edited.
fn damaged(choices: &mut Choices) -> Damaged {
    let shape = choices.byte();
    let mut plaintext = data(choices.below(if shape & 8 == 0 { 3 * S } else { 20 * S }));
    plaintext.resize(plaintext.len() + choices.below(2 * S), 0);
    let mut data = Some(plaintext.clone());
    if shape & 1 != 0 {
        let count = (choices.below(3 * S) as u64) << if shape & 4 == 0 { 0 } else { 50 };
        let len = plaintext
            .len()
            .checked_sub(count as usize)
            .filter(|&len| plaintext[len..].iter().all(|&byte| byte == 0));
        data = len.map(|len| plaintext[..len].to_vec());
        plaintext.extend(count.to_le_bytes());
    }
    let original = file_of(new_file(shape & 1 != 0), &plaintext, shape & 2 != 0);
    let mut file = original.clone();
    for _ in 0..choices.byte() % 5 {
        let (edit, near) = (choices.byte(), choices.below(file.len() + 1));
        let start = if edit & 0x80 == 0 { near } else { file.len() - near };
        let end = file.len().min(start + choices.below(3 * S));
        match edit % 7 {
            0 => file[start..end].fill(choices.byte()),
            1 => file.truncate(start),
            2 => drop(file.drain(start..end)),
            3 => drop(file.splice(start..start, vec![choices.byte(); choices.below(3 * S)])),
            4 => {
                drop(file.splice(start..start, original[choices.below(original.len())..].to_vec()))
            }
            5 => file[start..end].iter_mut().take(16).for_each(|byte| *byte = choices.byte()),
            _ => file[start..end].rotate_left(SEALED.min(end - start)),
        }
    }
    Damaged { data, is_intact: file == original, file }
}

/// Whole reads, ranges, seeks and inspection give the exact data or an error.
pub fn stream(input: &[u8]) {
    let mut choices = Choices(input);
    let (start, len, step) =
        (choices.below(24 * S), choices.below(3 * S), 16 + choices.below(2 * S));
    let Damaged { data, file, is_intact } = damaged(&mut choices);
    let part =
        data.as_ref().map(|data| &data[start.min(data.len())..(start + len).min(data.len())]);
    for from_file in [true, false] {
        let source = || source(&file, from_file, step);
        let (output, result) = decrypted(source(), 1);
        assert_eq!(result.is_ok(), is_intact && data.is_some());
        assert!(
            data.as_ref().is_none_or(
                |data| data.starts_with(&output) && (result.is_err() || *data == output)
            )
        );
        let (output, result) = range_of(source(), start as u64..(start + len) as u64);
        assert!(part.is_none_or(|part| if result.is_ok() {
            part == output
        } else {
            !is_intact && part.starts_with(&output)
        }));
        let inspection = EncryptedFile::open(source()).and_then(|mut file| file.inspect());
        assert!(!is_intact || inspection.unwrap().completeness == Completeness::Whole);
    }
    if let Ok(mut reader) = decryptor().reader(Cursor::new(&file)) {
        let _ = reader.seek(SeekFrom::End(-1));
        let mut output = Vec::new();
        let result = reader
            .seek(SeekFrom::Start(start as u64))
            .and_then(|_| reader.take(len as u64).read_to_end(&mut output));
        assert!(part.is_none_or(|part| if result.is_ok() { part == output } else { !is_intact }));
    }
}

/// Salvage gives only the data and zeros, lists all that it lacks, and agrees with `verify`.
/// Another file after this one changes none of that.
pub fn salvage(input: &[u8]) {
    let mut choices = Choices(input);
    let Damaged { data, mut file, is_intact } = damaged(&mut choices);
    let (len, shape) = (file.len() as u64, choices.byte() % 4);
    let keeps_header = Header::parse(&file).is_ok();
    match shape {
        1 if keeps_header => file.extend(encrypted(&vec![0xee; choices.below(3 * S)], None, false)),
        2 if keeps_header => file.extend(armored(&[0xee; 100])),
        _ => {}
    }
    match (salvaged(&file), data) {
        (Ok((output, report)), Some(data)) => {
            assert_honest(&data, &output, &report);
            assert_verify_agrees(&file, &report.lost);
            assert!(!is_intact || report.lost.is_empty());
            let mut others =
                report.ignored.iter().filter(|other| other.kind == Leftover::OtherFile);
            assert!(file.len() as u64 == len || others.any(|other| other.range.contains(&len)));
        }
        (result, _) => assert!(result.is_ok() || !keeps_header),
    }
}

/// Any text decodes the same however it is cut into reads, and any bytes survive armoring.
pub fn armor(input: &[u8]) {
    let Some((&shape, text)) = input.split_first() else { return };
    let decode = |text: &[u8], step| {
        let (start, bytes) = text.split_at(text.len().min(36));
        let mut output = Vec::new();
        ArmorReader::new(start.to_vec(), Trickle { bytes, step })
            .ok()?
            .read_to_end(&mut output)
            .ok()?;
        Some(output)
    };
    let step = usize::from(shape >> 2) + 1;
    let (mut armor, mut encoded) = (Armor::new(true), Vec::new());
    text.chunks(step).for_each(|piece| armor.put(&[piece], &mut encoded).unwrap());
    armor.finish(&mut encoded).unwrap();
    assert!(decode(&encoded, step).unwrap() == text);

    let framed = [
        b"-----BEGIN AEGISX ENCRYPTED FILE-----\n",
        text,
        b"\n-----END AEGISX ENCRYPTED FILE-----\n",
    ]
    .concat();
    let text = match shape & 3 {
        0 => text.to_vec(),
        1 => [0xff, 0xfe].into_iter().chain(framed.iter().flat_map(|&byte| [byte, 0])).collect(),
        _ => framed,
    };
    if let Ok(Some((binary, _))) = crate::io::armor::recover(&text) {
        assert!(binary.metadata().unwrap().len() <= 4 * text.len() as u64);
    }
    assert!(decode(&text, step) == decode(&text, usize::MAX));
}

/// A passphrase is the same in every encoding and normal form.
pub fn passphrase_text(input: &[u8]) {
    use unicode_normalization::UnicodeNormalization;
    let (Ok(passphrase), Ok(text)) = (Passphrase::new(input), str::from_utf8(input)) else {
        return;
    };
    let saved = format!(
        "\u{feff}{}\r\n",
        text.strip_prefix('\u{feff}').unwrap_or(text).nfd().collect::<String>()
    );
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert!(Passphrase::new(&saved).unwrap() == passphrase);
    assert!(Passphrase::new(utf16).unwrap() == passphrase);
}

/// Changes to a true signature file, to its decoded armor, or to a statement that is then signed.
/// Only what was signed is accepted, and a statement only in the one spelling that it has.
pub fn signature(input: &[u8]) {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use ssh_key::{HashAlg, LineEnding, PrivateKey};

    use crate::{Signature, Signer, Verifier};

    const FILE: &[u8] = include_bytes!("../tests/corpus/signature-v1/signed.aegisx");
    const SIGNERS: &[u8] = include_bytes!("../tests/corpus/signature-v1/signers");
    const TEXTS: [&str; 3] = [
        include_str!("../tests/corpus/signature-v1/signed.aegisx.sig"),
        include_str!("../tests/corpus/signature-v1/ecdsa-256.sig"),
        include_str!("../tests/corpus/signature-v1/sk-ed25519.sig"),
    ];
    static KEY: LazyLock<PrivateKey> =
        LazyLock::new(|| ssh_key::private::Ed25519Keypair::from_seed(&[7; 32]).into());
    static VERIFIER: LazyLock<Verifier> =
        LazyLock::new(|| Verifier::new(Signer::read_file(SIGNERS).unwrap()));

    let mut choices = Choices(input);
    let (shape, text) = (choices.below(5), TEXTS[choices.below(TEXTS.len())]);
    let (start, len) = (choices.below(1024), choices.below(1024));
    let spliced = |bytes: &[u8]| {
        let (before, rest) = bytes.split_at(start % (bytes.len() + 1));
        [before, choices.0, &rest[len.min(rest.len())..]].concat()
    };
    let [message, begin, base64, end, _] = text.split("-----").collect::<Vec<_>>()[..] else {
        unreachable!()
    };
    let mut message = message.as_bytes().to_vec();
    let file = match shape {
        0 => return drop(Signer::read_file(&spliced(SIGNERS)[..])),
        1 => spliced(text.as_bytes()),
        2 => {
            let blob = spliced(&STANDARD.decode(base64.replace('\n', "")).unwrap());
            let armor = format!("-----{begin}-----\n{}\n-----{end}-----\n", STANDARD.encode(blob));
            [&message, armor.as_bytes()].concat()
        }
        _ => {
            message = spliced(&message);
            let signature = KEY.sign(Signature::NAMESPACE, HashAlg::Sha512, &message).unwrap();
            [&message, signature.to_pem(LineEnding::LF).unwrap().as_bytes()].concat()
        }
    };
    let fixed = Signature::fixed_in(&file[..]).unwrap();
    let Ok(signature) = Signature::read(&file[..]) else { return };
    let _ = signature.to_bytes();
    let now = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 32);
    match VERIFIER.accept(&signature, &Header::parse(FILE).unwrap(), now) {
        Ok(claim) => {
            assert!(claim.statement.message().as_bytes() == message);
            assert!(fixed.unwrap() == FILE[..32]);
        }
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
}

/// No damage to a file or its parity, and no forged number or checksum, makes the file worse.
pub fn parity(input: &[u8]) {
    use crate::parity::fixtures::{
        Shape, assert_never_worse, forge_descriptor, forge_table, parity_of,
    };

    let mut choices = Choices(input);
    let (run, groups, parity) = (1 + choices.below(3), 1 + choices.below(3), 8 + choices.below(9));
    let shape = Shape { block_len: 512, run, groups, data: run * (4 + choices.below(12)), parity };
    let original = encrypted(&data(choices.below(8 * S)), None, choices.byte() & 1 != 0);
    let (mut file, mut parity) = (original.clone(), parity_of(&original, shape));
    for _ in 0..choices.byte() % 4 {
        let (offset, value) = (11 + choices.below(57), choices.byte());
        match choices.byte() % 2 {
            0 => forge_descriptor(&mut parity, |bytes| bytes[offset] = value),
            _ => forge_table(&mut parity, value.into(), |table| {
                table[offset % table.len()] = table[choices.below(table.len())];
            }),
        }
    }
    for _ in 0..choices.byte() % 6 {
        let edit = choices.byte();
        let bytes = if edit & 0x40 == 0 { &mut file } else { &mut parity };
        let near = choices.below(bytes.len() + 1);
        let start = if edit & 0x80 == 0 { near } else { bytes.len() - near };
        let end = bytes.len().min(start + choices.below(2 * S));
        match edit % 5 {
            0 => bytes[start..end].fill(choices.byte()),
            1 => bytes.truncate(start),
            2 => drop(bytes.drain(start..end)),
            3 => drop(bytes.splice(start..start, data(end - start))),
            _ => bytes[start..end].rotate_left(512.min(end - start)),
        }
    }
    assert_never_worse(&original, &file, &parity);
}
