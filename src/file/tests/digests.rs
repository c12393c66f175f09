//! Digests, and reading in two passes.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::RwLock;

use crate::file::fixtures::*;
use crate::payload::{BATCH_LEN, PARALLEL_FROM};
use crate::*;

/// Three runs and a part of one.
const LEN: usize = 3 * BATCH_LEN + S + 100;

/// The format's formula, applied to the bytes of a binary file.
fn digest_by_formula(file: &[u8]) -> String {
    let header_len = u32::from_le_bytes(file[32..36].try_into().unwrap()) as usize;
    let mut message = [b"aegisx v1 signature", &file[..32]].concat();
    for segment in file[header_len..file.len() - header_len - 16].chunks(SEALED) {
        message.extend(blake3::hash(segment).as_bytes());
    }
    blake3::hash(&message).to_string()
}

fn signed(encryptor: Encryptor, data: &[u8]) -> (Vec<u8>, Digest) {
    let (file, mut bytes) = (encryptor.threads(2).new_file().unwrap(), Vec::new());
    let digest = file.encrypt_and_digest(Source::reader(data), &mut bytes, drop).unwrap();
    (bytes, digest)
}

/// What a holder of the file key can do: `file` with one segment changed and sealed again.
fn resealed(file: &Vec<u8>, index: usize) -> Vec<u8> {
    let payload = unlocked(source(file, true, 0), 1).unwrap().payload;
    let (mut forged, header_len) = (file.clone(), payload.header.len());
    let segments = &mut forged[header_len..file.len() - header_len - 16];
    let sealed = segments.chunks_mut(SEALED).nth(index).unwrap();
    payload.cipher.open(index as u64, sealed).unwrap();
    let (plaintext, tag) = sealed.split_last_chunk_mut().unwrap();
    *plaintext.last_mut().unwrap() ^= 0x80;
    *tag = payload.cipher.seal(index as u64, plaintext);
    forged
}

fn rejection<T>(result: Result<T>) -> Rejection {
    match result {
        Err(Error::Signature(rejection)) => rejection,
        Err(error) => panic!("{error}"),
        Ok(_) => panic!("it was accepted"),
    }
}

#[test]
fn every_way_to_take_a_digest_follows_the_formula() {
    let parallel = PARALLEL_FROM as usize + BATCH_LEN + 1;
    for (len, pad) in [0, 1, S - 1, S, S + 1, BATCH_LEN, parallel].map(|len| (len, len == S + 1)) {
        let data = data(len);
        let (bytes, digest) = signed(encryptor().pad(pad), &data);
        assert_eq!(digest.to_string(), digest_by_formula(&bytes), "{len}");
        for is_stored in [true, false] {
            let locked = || EncryptedFile::open(source(&bytes, is_stored, 5000)).unwrap();
            let opened = || unlocked(source(&bytes, is_stored, 5000), 2).unwrap();
            assert_eq!(locked().digest(drop).unwrap(), digest);
            locked().verify_digest_without_key(&digest, drop).unwrap();
            opened().verify_digest(&digest, drop).unwrap();
            let (mut staged, mut released) = (Vec::new(), Vec::new());
            opened().decrypt_staged(&digest, &mut staged, drop).unwrap();
            let verified = opened().verify_first(Some(&digest), drop).unwrap();
            assert_eq!(verified.decrypt(&mut released, drop).unwrap().len, len as u64);
            assert!(staged == data && released == data);
        }
    }
}

#[test]
fn armor_is_removed_before_the_digest_and_its_other_text_is_reported() {
    let data = data(2 * S + 1);
    let (text, digest) = signed(encryptor().armor(true), &data);
    let mail = [b"Hello\n", &text[..]].concat();
    let mut file = unlocked(source(&mail, true, 0), 1).unwrap();
    assert_eq!(file.digest(drop).unwrap(), digest);
    let mut released = Vec::new();
    let verified = file.verify_first(Some(&digest), drop).unwrap();
    assert!(verified.decrypt(&mut released, drop).unwrap().has_other_text && released == data);
}

#[test]
fn a_resealed_segment_is_rejected_wherever_it_is() {
    for (len, pad) in [(LEN, false), (100, true)] {
        let (bytes, digest) = signed(encryptor().pad(pad), &data(len));
        // The last segment that is not empty. With padding, the change spoils the count.
        let payload_len = bytes.len() - 2 * Header::parse(&bytes).unwrap().len() - 16;
        let last = (payload_len - 33) / SEALED;
        for index in [0, last - 1, last] {
            let forged = resealed(&bytes, index);
            for is_stored in [true, false] {
                let source = || source(&forged, is_stored, 70_000);
                let opened = || unlocked(source(), 2).unwrap();
                assert!(pad || opened().verify(drop).is_ok());
                let rejections = [
                    rejection(
                        EncryptedFile::open(source())
                            .unwrap()
                            .verify_digest_without_key(&digest, drop),
                    ),
                    rejection(opened().verify_digest(&digest, drop)),
                    rejection(opened().decrypt_staged(&digest, &mut Vec::new(), drop)),
                    rejection(opened().verify_first(Some(&digest), drop)),
                ];
                assert!(rejections.iter().all(|why| *why == Rejection::OtherPayload));
            }
        }
    }
}

#[test]
fn the_digest_of_another_file_is_rejected_before_any_read() {
    let [(bytes, _), (_, other)] = [(); 2].map(|()| signed(encryptor(), &data(2 * S)));
    let mut file = unlocked(source(&bytes, true, 0), 1).unwrap();
    let no_progress = |_| panic!("it was read");
    assert_eq!(rejection(file.verify_digest(&other, no_progress)), Rejection::OtherFile);
    assert_eq!(rejection(file.verify_first(Some(&other), no_progress)), Rejection::OtherFile);
    let staged = file.decrypt_staged(&other, &mut Vec::new(), no_progress);
    assert_eq!(rejection(staged), Rejection::OtherFile);
}

#[test]
fn no_flip_cut_or_addition_passes_without_a_key() {
    let (bytes, digest) = signed(encryptor(), &data(40));
    let check = |bytes: &Vec<u8>| {
        EncryptedFile::open(source(bytes, true, 0))?.verify_digest_without_key(&digest, drop)
    };
    for offset in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[offset] ^= 1;
        assert!(check(&flipped).is_err(), "{offset}");
        assert!(check(&bytes[..offset].to_vec()).unwrap_err().is_damage(), "{offset}");
        assert!(check(&[&bytes, &bytes[offset..]].concat()).unwrap_err().is_damage(), "{offset}");
    }
}

/// Storage whose bytes can be replaced while it is open.
struct Changing {
    bytes: RwLock<Vec<u8>>,
    is_direct: bool,
}

impl Storage for Changing {
    fn size(&self) -> io::Result<u64> {
        self.bytes.read().unwrap().size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.bytes.read().unwrap().read_at(buffer, offset)
    }

    fn is_direct(&self) -> bool {
        self.is_direct
    }
}

#[test]
fn a_change_after_the_first_pass_stops_the_second_before_its_run() {
    let data = data(LEN);
    let (bytes, digest) = signed(encryptor(), &data);
    for (index, is_direct) in [(0, false), (70, true), (191, false), (LEN / S, false)] {
        let storage = Changing { bytes: bytes.clone().into(), is_direct };
        let mut file = unlocked(Source::storage(&storage).unwrap(), 2).unwrap();
        let verified = file.verify_first(Some(&digest), drop).unwrap();
        let unsigned = file.verify_first(None, drop).unwrap();
        *storage.bytes.write().unwrap() = resealed(&bytes, index);

        let run_start = index * S / BATCH_LEN * BATCH_LEN;
        let mut released = Vec::new();
        assert_eq!(rejection(verified.decrypt(&mut released, drop)), Rejection::Changed);
        assert!(released == data[..run_start]);

        let (start, mut released) = ((index * S) as u64, Vec::new());
        let range = verified.decrypt_range(start..start + S as u64, &mut released, drop);
        assert!(rejection(range) == Rejection::Changed && released.is_empty());

        let error = verified.reader().read_to_end(&mut released).unwrap_err();
        assert_eq!(rejection::<()>(Err(error.downcast().unwrap())), Rejection::Changed);
        assert!(data[..run_start].starts_with(&released));
        assert!(matches!(unsigned.decrypt(&mut Vec::new(), drop), Err(Error::InputChanged)));
    }
}

#[test]
fn the_second_pass_ignores_new_headers_and_notices_a_cut() {
    let data = data(LEN);
    let (bytes, digest) = signed(encryptor(), &data);
    let storage = Changing { bytes: bytes.clone().into(), is_direct: false };
    let mut file = unlocked(Source::storage(&storage).unwrap(), 1).unwrap();
    let verified = file.verify_first(Some(&digest), drop).unwrap();
    storage.bytes.write().unwrap()[..167].fill(0);
    storage.bytes.write().unwrap().extend([1; 100]);
    let mut released = Vec::new();
    verified.decrypt(&mut released, drop).unwrap();
    assert!(released == data);
    storage.bytes.write().unwrap().truncate(LEN / 2);
    assert_eq!(rejection(verified.decrypt(&mut Vec::new(), drop)), Rejection::Changed);
}

#[test]
fn a_verified_file_gives_any_range_and_seeks_whatever_it_came_from() {
    let data = data(LEN);
    for (armor, pad, is_stored) in [(false, false, true), (false, true, false), (true, true, true)]
    {
        let (bytes, digest) = signed(encryptor().armor(armor).pad(pad), &data);
        let mut file = unlocked(source(&bytes, is_stored, 70_000), 2).unwrap();
        let verified = file.verify_first(Some(&digest), drop).unwrap();
        let mut reader = verified.reader();
        assert_eq!(reader.seek(SeekFrom::End(0)).unwrap(), LEN as u64);
        for (start, len) in [(LEN - 1, 9), (0, 1), (BATCH_LEN - 1, 2), (S + 1, LEN), (LEN + S, 1)] {
            let expected = &data[start.min(LEN)..(start + len).min(LEN)];
            let (mut range, mut read) = (Vec::new(), Vec::new());
            verified.decrypt_range(start as u64..(start + len) as u64, &mut range, drop).unwrap();
            reader.seek(SeekFrom::Start(start as u64)).unwrap();
            reader.by_ref().take(len as u64).read_to_end(&mut read).unwrap();
            assert!(range == expected && read == expected, "{start}");
        }
    }
}
