//! Reads a stored file that is on no disk, which shows that readers need nothing but a [`Store`].

use std::io::{self, Read};
use std::path::Path;

use super::store::{CompanionBytes, Store};
use super::{Depth, Findings, ReadOptions, StoredFile};
use crate::companion::Companions;
use crate::credentials::{CredentialOptions, Credentials};
use crate::decryptor::Decryptor;
use crate::encryptor::Encryptor;
use crate::error::Result;
use crate::io::{SharedStorage, Source};
use crate::keys::{KeyType, SecretKey};
use crate::parity::{Parity, ProtectedFile};
use crate::report::Reporter;
use crate::report::failure::FailureKind;
use crate::report::recorder::Recorder;

struct InMemory {
    file: Vec<u8>,
    parity: Vec<u8>,
}

impl Store for InMemory {
    fn source(&self, _: &Reporter) -> Result<Source<'_>> {
        Source::storage(&self.file)
    }

    fn storage(&self) -> Option<&SharedStorage<'_>> {
        Some(&self.file)
    }

    fn with_parity(&self, parity: Parity<'static>) -> Option<Result<ProtectedFile<'static>>> {
        Some(parity.with_file(self.file.clone()))
    }

    fn spare_header_differs(&self) -> Option<bool> {
        None
    }

    fn may_have_changed(&self) -> bool {
        false
    }

    fn open_companion(&self, place: &Path) -> io::Result<Option<CompanionBytes>> {
        Ok((place == Path::new("remote/f.parity")).then(|| Box::new(self.parity.clone()) as _))
    }

    fn is_broken_link(&self, _: &Path) -> bool {
        false
    }
}

#[test]
fn a_damaged_file_in_any_store_is_verified_and_read_through_its_parity() {
    let (recorder, reporter) = Recorder::new();
    let (key, data) = (SecretKey::generate(KeyType::Symmetric).unwrap(), vec![7; 200_000]);
    let mut store = InMemory { file: Vec::new(), parity: Vec::new() };
    Encryptor::new().key(&key).encrypt(&data[..], &mut store.file, drop).unwrap();
    Parity::write(&store.file, 5, 1, &mut store.parity, drop).unwrap();
    store.file[100_000] ^= 1;

    let credentials = Credentials::load(&CredentialOptions::default(), false, &reporter).unwrap();
    let unlocker = credentials.decryptor(Decryptor::new().key(&key));
    let options = ReadOptions { unlocker, trust: None, verify_first: false };
    let companions = Companions::beside(Path::new("remote/f"));
    let stored = || StoredFile::in_store("f", None, &store, companions, 1, &reporter);

    let mut findings = Findings::default();
    let error = stored().verify(&options, Depth::Whole, &mut findings).unwrap_err();
    assert_eq!(FailureKind::of(&error), FailureKind::Damaged);
    assert_eq!((findings.lost[0].offset, findings.repairable), (65_536, Some(true)));

    let (file, mut read) = (stored(), Vec::new());
    let mut reader = file.reader(&options).unwrap();
    assert!(reader.read_to_end(&mut Vec::new()).is_err() && reader.mend());
    reader.read_to_end(&mut read).unwrap();
    assert!(read == data && !reader.mend());
    file.report_use_of_parity(false);
    assert!(recorder.text().contains("was read with the help of its parity"));
}
