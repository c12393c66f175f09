//! The public API, as another crate sees it.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use aegisx::details::{Completeness, OtherTool, PassphraseSource, Salvaged, SlotType};
use aegisx::{
    Argon2Cost, Cipher, Decryptor, EncryptedFile, Encryptor, Error, KeyType, Passphrase, Recipient,
    SecretKey, Source,
};

fn data(len: usize) -> Vec<u8> {
    (0..len).map(|i| (i % 251) as u8).collect()
}

fn pair() -> (Encryptor, Decryptor) {
    let key = SecretKey::generate(KeyType::Symmetric).unwrap();
    (Encryptor::new().key(&key), Decryptor::new().key(&key))
}

fn read_all(decryptor: &Decryptor, file: &[u8]) -> Result<Vec<u8>, Error> {
    let mut output = Vec::new();
    decryptor
        .reader(file)?
        .read_to_end(&mut output)
        .map_err(|error| error.downcast::<Error>().unwrap())?;
    Ok(output)
}

#[test]
fn it_reads_the_files_of_an_independent_implementation() {
    let key = SecretKey::read_file(hex::encode(data(32)).as_bytes()).unwrap();
    let decryptor =
        Decryptor::new().key(&key[0]).passphrase(&Passphrase::new("café au lait").unwrap());
    for (name, len) in [
        ("cipher-128x4", 4196),
        ("slot-passphrase", 100),
        ("padded-data-ends-in-zero", 252),
        ("armored", 100),
    ] {
        let file = std::fs::read(format!(
            "{}/tests/corpus/format-v1/{name}.aegisx",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap();
        assert_eq!(read_all(&decryptor, &file).unwrap(), data(len));
    }
}

#[test]
fn the_adapters_and_the_parallel_path_read_each_other() {
    let (encryptor, decryptor) = pair();
    for (len, pad, armor) in
        [(0, false, false), (65_536, true, false), (100_000, true, true), (5 << 20, false, false)]
    {
        let data = data(len);
        let encryptor =
            encryptor.clone().cipher(Cipher::Aegis128X2).pad(pad).armor(armor).threads(3);
        let mut writer = encryptor.writer(Vec::new()).unwrap();
        data.chunks(9999).for_each(|chunk| writer.write_all(chunk).unwrap());
        let mut output = Vec::new();
        assert_eq!(
            decryptor.decrypt(&writer.finish().unwrap()[..], &mut output, |_| {}).unwrap(),
            len as u64
        );
        assert!(output == data);

        let (mut file, mut totals) = (Vec::new(), Vec::new());
        assert_eq!(
            encryptor.encrypt(&data[..], &mut file, |total| totals.push(total)).unwrap(),
            len as u64
        );
        assert!(totals.is_sorted() && totals.last() == Some(&(len as u64)));
        assert!(read_all(&decryptor, &file).unwrap() == data);
    }
}

#[test]
fn neither_flush_nor_drop_finishes_a_file() {
    let (encryptor, decryptor) = pair();
    let mut file = Vec::new();
    let mut writer = encryptor.writer(&mut file).unwrap();
    writer.write_all(&data(70_000)).unwrap();
    writer.flush().unwrap();
    drop(writer);
    assert!(matches!(read_all(&decryptor, &file), Err(Error::Truncated(_))));
}

#[test]
fn an_error_poisons_the_writer() {
    struct FailsOnce(bool);
    impl Write for FailsOnce {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if std::mem::take(&mut self.0) {
                Err(io::ErrorKind::StorageFull.into())
            } else {
                Ok(bytes.len())
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut writer = pair().0.writer(FailsOnce(true)).unwrap();
    assert_eq!(writer.write_all(&data(70_000)).unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert!(matches!(writer.write(b"again").unwrap_err().downcast(), Ok(Error::Poisoned)));
    assert!(writer.flush().is_err() && matches!(writer.finish(), Err(Error::Poisoned)));
}

#[test]
fn a_reader_never_reports_the_end_after_damage_but_can_seek_past_it() {
    let (encryptor, decryptor) = pair();
    let (data, mut file) = (data(200_000), Vec::new());
    encryptor.encrypt(&data[..], &mut file, |_| {}).unwrap();
    file[80_000] ^= 1;
    let mut reader = decryptor.reader(Cursor::new(file)).unwrap();
    let mut output = Vec::new();
    let error = reader.read_to_end(&mut output).unwrap_err().downcast::<Error>().unwrap();
    assert!(matches!(error, Error::DamagedSegment { index: 1, .. }) && output == data[..65_536]);
    assert!(reader.read(&mut [0]).is_err());
    reader.seek(SeekFrom::Start(150_000)).unwrap();
    output.clear();
    reader.read_to_end(&mut output).unwrap();
    assert!(output == data[150_000..]);
}

#[test]
fn a_panic_in_a_callback_is_passed_on_and_hangs_nothing() {
    let encryptor = pair().0.threads(4);
    let run = || encryptor.encrypt(io::repeat(1), io::sink(), |total| assert!(total < 8 << 20));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
}

#[test]
fn settings_keys_and_adapters_can_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<(Encryptor, Decryptor, Passphrase, SecretKey, Recipient, Error)>();
    sent::<(aegisx::Reader<File>, aegisx::Writer<File>)>();
}

#[test]
fn errors_are_typed() {
    let (encryptor, _) = pair();
    let passphrase = Passphrase::new("x").unwrap();
    assert!(matches!(Encryptor::new().writer(io::sink()), Err(Error::InvalidSettings(_))));
    assert!(matches!(
        encryptor.clone().segment_size(5000).writer(io::sink()),
        Err(Error::InvalidSettings(_))
    ));
    assert!(matches!("age1".parse::<Recipient>(), Err(Error::InvalidKey(_))));
    let file = encryptor
        .passphrase(&passphrase)
        .kdf_cost(Argon2Cost { memory_kib: 1024, passes: 1, lanes: 1 })
        .writer(Vec::new())
        .unwrap()
        .finish()
        .unwrap();
    assert!(matches!(read_all(&pair().1, &file), Err(Error::WrongKey(_))));
    assert!(matches!(
        read_all(&Decryptor::new().passphrase(&passphrase).kdf_limit(1000), &file),
        Err(Error::KdfLimit(_))
    ));
}

/// A file on disk with 200,000 bytes of data, and a decryptor that opens it.
fn stored() -> (File, Decryptor) {
    let ((encryptor, decryptor), mut file) = (pair(), tempfile::tempfile().unwrap());
    encryptor.encrypt(&data(200_000)[..], &mut file, drop).unwrap();
    (file, decryptor)
}

#[test]
fn a_stored_file_is_unlocked_once_and_read_in_every_way() {
    let (stored, decryptor) = stored();
    let mut file = EncryptedFile::open(Source::storage(&stored).unwrap()).unwrap();
    let inspection = file.inspect().unwrap();
    assert_eq!(
        (inspection.completeness, inspection.data_len),
        (Completeness::Whole, Some(200_000))
    );
    assert_eq!(file.header().slots()[0].slot_type(), Some(SlotType::Symmetric));
    assert!(matches!(file.unlock(&pair().1), Err(Error::WrongKey(_))));
    let mut file = file.unlock(&decryptor).unwrap();

    file.verify(drop).and_then(|()| file.verify_end()).unwrap();
    let (mut reader, mut part) = (file.verify_first(None, drop).unwrap().reader(), [0; 70_000]);
    reader.seek(SeekFrom::Start(70_000)).unwrap();
    reader.read_exact(&mut part).unwrap();
    assert!(part == data(200_000)[70_000..140_000]);
    let (mut whole, mut salvaged) = (Vec::new(), Vec::new());
    file.decrypt(&mut whole, drop).unwrap();
    assert_eq!(file.salvage(&mut salvaged, drop).unwrap(), Salvaged::default());
    assert!(whole == data(200_000) && salvaged == whole);
}

#[test]
fn a_failed_unlock_takes_nothing_from_a_stream() {
    let ((encryptor, decryptor), mut stored) = (pair(), Vec::new());
    encryptor.encrypt(&data(200_000)[..], &mut stored, drop).unwrap();
    let mut file = EncryptedFile::open(Source::reader(&stored[..])).unwrap();
    assert!(matches!(file.unlock(&pair().1), Err(Error::WrongKey(_))));
    assert_eq!(file.header().slots().len(), 1);

    let mut output = Vec::new();
    file.unlock(&decryptor).unwrap().decrypt(&mut output, drop).unwrap();
    assert!(output == data(200_000));
    // The stream went with the first file that was unlocked.
    assert!(matches!(file.unlock(&decryptor).unwrap().verify(drop), Err(Error::Poisoned)));
}

#[test]
fn the_file_of_another_tool_is_told_from_other_input() {
    for (start, expected) in [
        (&b"age-encryption.org/v1\n"[..], OtherTool::Age),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\n", OtherTool::Age),
        (b"-----BEGIN PGP MESSAGE-----\n", OtherTool::Gpg),
        (b"\x8c\x0d\x04\x09\x03\x02", OtherTool::Gpg),
        (b"Salted__12345678", OtherTool::OpenSsl),
        (b"\0GITCRYPT\0nonce", OtherTool::GitCrypt),
    ] {
        let error = read_all(&pair().1, start).unwrap_err();
        assert!(matches!(error, Error::EncryptedByOtherTool(tool) if tool == expected), "{error}");
        assert!(error.is_damage());
    }
    assert!(matches!(read_all(&pair().1, b"with age"), Err(Error::NotAegisx(None))));
}

#[test]
fn every_way_to_read_tells_block_padding_from_other_trailing_bytes() {
    let (encryptor, decryptor) = pair();
    for byte in [0, 1] {
        let mut file = encryptor.writer(Vec::new()).unwrap().finish().unwrap();
        file.extend([byte; 100]);
        let parallel = decryptor.decrypt(&file[..], io::sink(), drop).unwrap_err();
        for error in [parallel, read_all(&decryptor, &file).unwrap_err()] {
            assert!(matches!((byte, error), (0, Error::BlockPadding) | (1, Error::TrailingBytes)));
        }
    }
}

#[test]
fn a_rekey_changes_who_opens_a_file() {
    let ((stored, old), (encryptor, new)) = (stored(), pair());
    let mut file = EncryptedFile::open_to_rekey(&stored).unwrap();
    let file = file.unlock(&old).unwrap();
    for reencrypts in [false, true] {
        let (mut rekey, mut changed) = (file.rekey().unwrap(), Vec::new());
        assert!(matches!(
            rekey.change_slots(|_| false, &Encryptor::new()),
            Err(Error::InvalidSettings(_))
        ));
        match reencrypts {
            true => rekey.reencrypt(&encryptor).unwrap(),
            false => rekey.change_slots(|_| false, &encryptor).unwrap(),
        }
        assert!(
            !rekey.fits_in_place() && (rekey.file_id() != file.header().file_id()) == reencrypts
        );
        rekey.copy_to(&mut changed, drop).unwrap();
        assert!(read_all(&new, &changed).unwrap() == data(200_000));
        assert!(matches!(read_all(&old, &changed), Err(Error::WrongKey(_))));
    }
}

#[test]
fn a_source_of_passphrases_is_asked_only_when_no_key_opens_and_may_fail() {
    struct Cancelled;
    impl PassphraseSource for Cancelled {
        fn for_new_slot(&self) -> aegisx::Result<Passphrase> {
            Err(Error::Credential("cancelled".into()))
        }

        fn offer(
            &self,
            _: &mut dyn FnMut(&Passphrase) -> aegisx::Result<bool>,
        ) -> aegisx::Result<()> {
            self.for_new_slot().map(drop)
        }
    }

    let (encryptor, decryptor) = pair();
    let asking = encryptor.clone().passphrase_from(Arc::new(Cancelled));
    assert!(matches!(asking.new_file(), Err(Error::Credential(_))));
    let both = encryptor.passphrase(&Passphrase::new("x").unwrap()).kdf_cost(Argon2Cost {
        memory_kib: 8,
        passes: 1,
        lanes: 1,
    });
    let file = both.writer(Vec::new()).unwrap().finish().unwrap();
    assert_eq!(
        read_all(&decryptor.passphrase_from(Arc::new(Cancelled)), &file).unwrap(),
        [0_u8; 0]
    );
    let error = read_all(&pair().1.passphrase_from(Arc::new(Cancelled)), &file).unwrap_err();
    assert_eq!(error.to_string(), "cancelled");
}
