//! Power cuts during a rekey in place.

use std::io;
use std::sync::Mutex;

use crate::file::fixtures::*;
use crate::file::rewritable::Rewritable;
use crate::*;

/// Records every state that a power cut could leave: each unsynced write lost, torn or done.
struct Disk(Mutex<State>);

struct State {
    current: Vec<u8>,
    possible: Vec<Vec<u8>>,
    ever_possible: Vec<Vec<u8>>,
}

impl Disk {
    fn new(bytes: Vec<u8>) -> Self {
        Self(Mutex::new(State {
            possible: vec![bytes.clone()],
            ever_possible: Vec::new(),
            current: bytes,
        }))
    }
}

impl Storage for Disk {
    fn size(&self) -> io::Result<u64> {
        self.0.lock().unwrap().current.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.lock().unwrap().current.read_at(buffer, offset)
    }
}

impl Rewritable for Disk {
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let state = &mut *self.0.lock().unwrap();
        let apply = |file: &mut Vec<u8>, len: usize| {
            file[offset as usize..][..len].copy_from_slice(&bytes[..len])
        };
        for before in state.possible.clone() {
            for len in [512, bytes.len()] {
                let mut after = before.clone();
                apply(&mut after, len);
                state.ever_possible.push(after.clone());
                state.possible.push(after);
            }
        }
        apply(&mut state.current, bytes.len());
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.0.lock().unwrap();
        state.possible = vec![state.current.clone()];
        Ok(())
    }
}

/// Adds a slot, and returns the states that a power cut could have left.
fn rekey(file: Vec<u8>, data: &[u8]) -> Vec<Vec<u8>> {
    let disk = Disk::new(file);
    let file = EncryptedFile::open_rewritable(&disk).unwrap().unlock(&decryptor()).unwrap();
    let mut rekey = file.rekey().unwrap();
    // Each power cut takes a copy of the file, so a small one stands in for a large one.
    rekey.is_large = true;
    rekey.change_slots(|_| true, &encryptor()).unwrap();
    let slots = rekey.slots().to_vec();
    rekey.write_in_place().unwrap();
    drop(file);

    let State { current, possible, ever_possible } = disk.0.into_inner().unwrap();
    assert!(possible == [current.clone()], "a write was left unsynced");
    let (output, result) = decrypted(source(&current, true, 0), 1);
    assert!(output == data && result.is_ok() && Header::parse(&current).unwrap().slots == slots);
    ever_possible
}

#[test]
fn a_whole_header_survives_two_power_cuts_in_a_row() {
    let data = data(2 * S);
    let after_one = rekey(encrypted(&data, None, true), &data);
    assert!(after_one.iter().any(|file| Header::parse(file).is_err()), "no header was ever torn");
    for file in after_one.into_iter().flat_map(|file| rekey(file, &data)) {
        rekey(file, &data);
    }
}
