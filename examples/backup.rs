//! Encrypts a file on all cores, checks the result, and reads its last bytes back by seeking.
//!
//! ```sh
//! cargo run --example backup -- Cargo.toml
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use aegisx::{Decryptor, Encryptor, KeyType, SecretKey};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: backup FILE")?;
    let mut backup = tempfile::tempfile()?;

    // A real backup host would hold only the recipient.
    let key = SecretKey::generate(KeyType::PostQuantum)?;
    let recipient = key.recipient().ok_or("not a key pair")?;
    let progress = |done| eprint!("\r{done} bytes");
    let len =
        Encryptor::new().recipient(&recipient).encrypt(File::open(path)?, &backup, progress)?;
    eprintln!();

    let decryptor = Decryptor::new().key(&key);
    backup.rewind()?;
    let verified = decryptor.decrypt(&backup, io::sink(), |_| {})?;
    println!("encrypted {len} bytes, and verified {verified}");

    backup.rewind()?;
    let mut reader = decryptor.reader(&backup)?;
    reader.seek(SeekFrom::Start(len.saturating_sub(16)))?;
    let mut end = Vec::new();
    reader.read_to_end(&mut end)?;
    println!("they end with \"{}\"", end.escape_ascii());
    Ok(())
}
