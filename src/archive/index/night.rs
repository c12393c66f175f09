//! What the root table says of an archive that is one night of a backup.

use std::collections::BTreeMap;

use super::wire::{Fields, put_number, put_record, put_signed};

const NIGHT: u64 = 4;
const EARLIER_ARCHIVE: u64 = 5;

/// What tells one night from every other. The names in a backup repeat it, but only this is
/// authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NightId {
    /// The tag that all the chains of one backup share.
    pub backup: u64,
    pub number: u64,
    /// In seconds since 1970.
    pub time: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct NightFacts {
    pub id: NightId,
    pub is_complete: bool,
    /// The nights whose archives hold files of this one, each with the id in that archive's marks.
    /// Unlike anything in a file's header, that id outlasts `rekey --reencrypt`.
    pub earlier: BTreeMap<u64, u64>,
}

impl NightFacts {
    pub(super) fn write(&self, output: &mut Vec<u8>) {
        let mut body = Vec::new();
        put_number(&mut body, self.id.backup);
        put_number(&mut body, self.id.number);
        put_signed(&mut body, self.id.time);
        put_number(&mut body, self.is_complete.into());
        put_record(output, NIGHT, &body);
        for (&number, &marker) in &self.earlier {
            body.clear();
            [number, marker].into_iter().for_each(|it| put_number(&mut body, it));
            put_record(output, EARLIER_ARCHIVE, &body);
        }
    }

    /// The outer `None` means that the table is malformed.
    pub(super) fn find_in(root: &[u8]) -> Option<Option<Self>> {
        let (mut fields, mut night, mut earlier) = (Fields(root), None, BTreeMap::new());
        while !fields.is_empty() {
            match fields.record()? {
                (NIGHT, mut body) => {
                    let id = NightId {
                        backup: body.number()?,
                        number: body.number()?,
                        time: body.signed()?,
                    };
                    night = Some((id, body.number::<u64>()? == 1));
                }
                (EARLIER_ARCHIVE, mut body) => _ = earlier.insert(body.number()?, body.number()?),
                _ => {}
            }
        }
        Some(night.map(|(id, is_complete)| Self { id, is_complete, earlier }))
    }
}
