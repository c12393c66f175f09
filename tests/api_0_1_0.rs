//! A program written against release 0.1.0, which uses every item of its API. Never edit it: if it
//! stops compiling or passing, a promise has been broken.

use std::collections::HashSet;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;
use std::str::FromStr;

use aegisx::{
    Cipher, Decryptor, Encryptor, Error, KeyType, Passphrase, Reader, Recipient, Result, SecretKey,
    Writer,
};

#[test]
fn the_types_keep_their_traits() {
    fn shared<T: Debug + Send + Sync + Unpin + 'static>() {}
    fn value<T: Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
    fn settings<T: Clone + Default>() {}
    fn name<T: Copy + Eq + Hash>() {}
    fn text<T: Display + Eq + Hash>() {}
    fn parsed<T: FromStr<Err = Error>>() {}
    fn error<T: std::error::Error + Into<io::Error>>() {}
    fn reads<T: Read + Seek>() {}
    fn writes<T: Write + UnwindSafe + RefUnwindSafe>() {}

    shared::<(Encryptor, Decryptor, Error, Reader<Cursor<Vec<u8>>>, Writer<Vec<u8>>)>();
    value::<(Cipher, KeyType, Passphrase, Recipient, SecretKey)>();
    settings::<(Encryptor, Decryptor)>();
    name::<(Cipher, KeyType)>();
    text::<Cipher>();
    text::<Recipient>();
    parsed::<Recipient>();
    parsed::<SecretKey>();
    error::<Error>();
    reads::<Reader<Cursor<Vec<u8>>>>();
    writes::<Writer<Vec<u8>>>();
    let other: Result<(), u8> = Err(7);
    assert_eq!(other, Err(7));
}

#[test]
fn keys_keep_their_functions() -> Result<()> {
    for kind in [KeyType::Symmetric, KeyType::X25519, KeyType::PostQuantum] {
        let key: SecretKey = SecretKey::generate(kind)?;
        let mut line = Vec::new();
        let written: io::Result<()> = key.write_to(&mut line);
        written.unwrap();
        let keys: Vec<SecretKey> = SecretKey::parse_file(&line)?;
        let again: SecretKey = str::from_utf8(&line).unwrap().parse()?;
        assert!(keys[0].key_type() == kind && again.recipient() == key.recipient());

        let recipient: Option<Recipient> = key.recipient();
        assert_eq!(recipient.is_none(), kind == KeyType::Symmetric);
        if let Some(recipient) = recipient {
            let listed: Vec<Recipient> = Recipient::parse_file(recipient.to_string().as_bytes())?;
            assert!(listed == [recipient.to_string().parse()?] && listed == [recipient]);
        }
    }
    Passphrase::new("text")?;
    Passphrase::new(b"bytes")?;
    Passphrase::new(String::from("owned")).map(drop)
}

#[test]
fn files_are_written_and_read_with_every_setting() -> Result<(), Box<dyn std::error::Error>> {
    let (key, pair) =
        (SecretKey::generate(KeyType::Symmetric)?, SecretKey::generate(KeyType::X25519)?);
    let passphrase = Passphrase::new("open sesame")?;
    let ciphers = [
        Cipher::Aegis128L,
        Cipher::Aegis128X2,
        Cipher::Aegis128X4,
        Cipher::Aegis256,
        Cipher::Aegis256X2,
        Cipher::Aegis256X4,
    ];
    assert_eq!(ciphers.map(|cipher| cipher.to_string()).iter().collect::<HashSet<_>>().len(), 6);
    for cipher in ciphers {
        let encryptor: Encryptor = Encryptor::new()
            .passphrase(&passphrase)
            .key(&key)
            .recipient(&pair.recipient().unwrap())
            .cipher(cipher)
            .segment_size(4096_usize)
            .pad(true)
            .armor(false)
            .kdf_cost(8_u32, 1_u32, 1_u32)
            .kdf_limit(1_u64 << 20)
            .threads(2_usize);
        let (mut file, mut done) = (Vec::new(), 0_u64);
        let len: u64 = encryptor.encrypt(&b"the only copy"[..], &mut file, |total| done = total)?;
        assert_eq!((len, done), (13, 13));

        let decryptor: Decryptor =
            Decryptor::new().passphrase(&passphrase).kdf_limit(1_u64 << 20).threads(2_usize);
        let mut data = Vec::new();
        let len: u64 = decryptor.decrypt(&file[..], &mut data, |_: u64| {})?;
        assert!(len == 13 && data == b"the only copy");

        let mut writer: Writer<Vec<u8>> = encryptor.writer(Vec::new())?;
        writer.write_all(&data)?;
        writer.flush()?;
        // Neither adapter asks for `Send`.
        let file: Rc<[u8]> = writer.finish()?.into();
        let mut reader: Reader<_> = Decryptor::default().key(&pair).reader(Cursor::new(file))?;
        assert_eq!((reader.seek(SeekFrom::End(-4))?, reader.stream_position()?), (9, 9));
        assert_eq!(io::read_to_string(reader)?, "copy");
    }
    Ok(())
}

#[test]
fn errors_keep_their_shapes() {
    let (io, text) = (|| io::Error::other("cause"), || String::from("why"));
    let damage = [
        Error::NotAegisx(None),
        Error::NotAegisx(Some("what")),
        Error::DamagedHeader("why"),
        Error::DamagedTrailer("part"),
        Error::DamagedPadding,
        Error::DamagedArmor("why"),
        Error::Truncated(text()),
        Error::TrailingBytes,
    ];
    let others = [
        Error::Read(io()),
        Error::Write(io()),
        Error::InputShrank,
        Error::WrongKey(text()),
        Error::Unsupported(text()),
        Error::KdfLimit(text()),
        Error::OverLimit("what"),
        Error::InvalidKey(text()),
        Error::InvalidPassphrase("why"),
        Error::InvalidSettings("why"),
        Error::Unavailable(text()),
        Error::Poisoned,
    ];
    assert!(damage.iter().all(Error::is_damage) && !others.iter().any(Error::is_damage));

    let key = SecretKey::generate(KeyType::Symmetric).unwrap();
    let mut file = Vec::new();
    Encryptor::default().key(&key).encrypt(&[7; 100][..], &mut file, drop).unwrap();
    let errors = |file: &[u8]| {
        let decryptor = Decryptor::new().key(&key);
        let read = decryptor.reader(file).unwrap().read_to_end(&mut Vec::new()).unwrap_err();
        [decryptor.decrypt(file, io::sink(), drop).unwrap_err(), read.downcast().unwrap()]
    };
    for extra in [0, 1] {
        let errors = errors(&[&file[..], &[extra; 512]].concat());
        assert!(matches!(errors, [Error::TrailingBytes, Error::TrailingBytes]));
    }
    file[200] ^= 1;
    for error in errors(&file) {
        assert!(matches!(error, Error::DamagedSegment { index: 0_u64, offset: 167_u64, .. }));
    }
}
