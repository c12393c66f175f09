//! Slot ids, and the owners that they show.

use std::collections::HashSet;

use crate::file::fixtures::*;
use crate::*;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus/slot-ids");

fn recipient() -> Recipient {
    SecretKey::generate(KeyType::X25519).unwrap().recipient().unwrap()
}

#[test]
fn the_ids_of_an_independent_implementation_show_their_owners() {
    let bytes = std::fs::read(format!("{CORPUS}/owners.aegisx")).unwrap();
    let list = std::fs::read_to_string(format!("{CORPUS}/owners.txt")).unwrap();
    let native = list.lines().skip(3).take(3).collect::<Vec<_>>().join("\n");
    let known =
        [vec![recipient()], Recipient::read_file(native.as_bytes(), drop).unwrap()].concat();
    let key = hex::encode((0..32).collect::<Vec<u8>>()).parse().unwrap();

    let mut file = EncryptedFile::open(source(&bytes, true, 0)).unwrap();
    let file = file.unlock(&Decryptor::new().key(&key)).unwrap();
    assert_eq!(file.slot_owners(&known).unwrap(), [None, Some(1), Some(2), Some(3), None, None]);
}

#[test]
fn no_id_repeats_even_under_one_file_key() {
    let known = [recipient()];
    let encryptor = encryptor().recipient(&known[0]);
    let mut new = encryptor.new_file().unwrap();
    new.slots.extend(encryptor.slots(Vec::new(), &new.file_key, new.fixed).unwrap());
    assert_eq!(new.slots.iter().map(Slot::id).collect::<HashSet<_>>().len(), 4);

    let bytes = file_of(new, &data(10), false);
    let file = unlocked(source(&bytes, true, 0), 1).unwrap();
    assert_eq!(file.slot_owners(&known).unwrap(), [None, Some(0), None, Some(0)]);
    let foreign = Header::parse(&encrypted(&data(10), None, false)).unwrap();
    assert!(file.slot_owners_in(&foreign, &known).is_err());
}

#[test]
fn a_recipient_never_gets_a_second_slot() {
    let known = [recipient(), recipient()];
    let mut stored = tempfile::tempfile().unwrap();
    encryptor().recipient(&known[0]).encrypt(&data(10)[..], &mut stored, drop).unwrap();
    let mut file = EncryptedFile::open_to_rekey(&stored).unwrap();
    let file = file.unlock(&decryptor()).unwrap();
    assert_eq!(file.unlocked_slot(), 0);

    let (mut rekey, both) =
        (file.rekey().unwrap(), known.iter().fold(Encryptor::new(), Encryptor::recipient));
    for (keeps_all, first_is_old) in [(true, true), (false, false)] {
        rekey.change_slots(|slot| keeps_all || slot == 0, &both).unwrap();
        assert_eq!(rekey.slot_owners(&known), [None, Some(0), Some(1)]);
        assert_eq!(rekey.slots()[1] == file.header().slots()[1], first_is_old);
    }
    rekey.reencrypt(&both).unwrap();
    assert_eq!(rekey.slot_owners(&known), [Some(0), Some(1)]);
}
