//! The public API, as another crate sees it.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use aegisx::{Cipher, Decryptor, Encryptor, Error, KeyType, Passphrase, Recipient, SecretKey};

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
    let key = SecretKey::parse_file(hex::encode(data(32)).as_bytes()).unwrap();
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
        .kdf_cost(1024, 1, 1)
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
