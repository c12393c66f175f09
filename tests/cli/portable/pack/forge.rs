//! Archives with an index that says whatever a test wants. It follows docs/format.md, and shares no
//! code with the writer.

use crate::portable::tar::Tar;

const ID: u64 = 0x1234;

pub fn number(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 127 {
        bytes.push(128 | (value % 128) as u8);
        value /= 128;
    }
    [bytes, vec![value as u8]].concat()
}

fn signed(value: i64) -> Vec<u8> {
    number(if value < 0 { 2 * value.unsigned_abs() - 1 } else { 2 * value as u64 })
}

pub fn string(bytes: &[u8]) -> Vec<u8> {
    [&number(bytes.len() as u64), bytes].concat()
}

pub fn record(kind: u64, fields: &[Vec<u8>]) -> Vec<u8> {
    [number(kind), string(&fields.concat())].concat()
}

fn comment(value: &[u8]) -> Vec<u8> {
    let rest = [b" comment=aegisx ", value, b"\n"].concat();
    let len = (rest.len()..).find(|len| len.to_string().len() + rest.len() == *len).unwrap();
    [len.to_string().into_bytes(), rest].concat()
}

/// What the index says of a member.
#[derive(Clone)]
pub struct Claim {
    /// The night whose archive holds it, or 0.
    pub night: u64,
    pub kind: u64,
    pub name: String,
    pub offset: u64,
    pub len: u64,
    pub target: String,
    pub mode: u64,
}

#[derive(Default)]
pub struct Forge {
    tar: Tar,
    pub claims: Vec<Claim>,
    is_incremental: bool,
}

impl Forge {
    fn mark(&self) -> Vec<u8> {
        comment(format!("{ID:016x} {:016x}", self.tar.0.len()).as_bytes())
    }

    fn add(mut self, kind: u64, name: &str, target: &str, mode: u64, data: &str) -> Self {
        let (offset, len, mark) = (self.tar.0.len() as u64, data.len() as u64, self.mark());
        self.claims.push(Claim {
            night: 0,
            kind,
            name: name.into(),
            offset,
            len,
            target: target.into(),
            mode,
        });
        let tar = self.tar.entry(b'x', "pax", 0o644, mark);
        self.tar = match kind {
            0 => tar.file(name, data),
            2 => tar.symlink(name, target),
            _ => tar.folder(&format!("{name}/")),
        };
        self
    }

    pub fn file(self, name: &str, data: &str) -> Self {
        self.add(0, name, "", 0o644, data)
    }

    pub fn folder(self, name: &str) -> Self {
        self.add(5, name, "", 0o755, "")
    }

    pub fn symlink(self, name: &str, target: &str) -> Self {
        self.add(2, name, target, 0o777, "")
    }

    /// One page with all the claims. Each has an extension, which a reader must skip.
    pub fn page(&self) -> Vec<u8> {
        let (mut page, mut block, mut seconds) = (Vec::new(), 0, 1_000_000_000);
        let mut night = 0;
        for claim in &self.claims {
            let is_new_night = std::mem::replace(&mut night, claim.night) != claim.night;
            page.extend(number(
                claim.kind | 1 << 3 | 1 << 5 | 1 << 9 | u64::from(is_new_night) << 10,
            ));
            page.extend(if is_new_night { number(night) } else { Vec::new() });
            page.extend([number(0), string(claim.name.as_bytes())].concat());
            page.extend(signed((claim.offset / 512) as i64 - block));
            block = (claim.offset / 512 + claim.len.div_ceil(512)) as i64;
            match claim.kind {
                0 => page.extend(number(claim.len)),
                2 => page.extend(string(claim.target.as_bytes())),
                _ => {}
            }
            page.extend(
                [number(claim.mode), signed(std::mem::take(&mut seconds)), signed(0)].concat(),
            );
            page.extend(string(b"later"));
        }
        page
    }

    pub fn end(self) -> Vec<u8> {
        let page = self.page();
        self.end_with(&page, |row| [record(99, &[string(b"later")]), row].concat())
    }

    /// Ends the tar as that of a backup's night, which may build on the nights 1 and 7.
    pub fn end_night(mut self, night: u64) -> Vec<u8> {
        self.is_incremental = night > 1;
        let mut rows = record(4, &[number(0), number(night), signed(1_000_000_000), number(1)]);
        for earlier in [1, 7].into_iter().filter(|_| self.is_incremental) {
            rows.extend(record(5, &[number(earlier), number(ID)]));
        }
        let page = self.page();
        self.end_with(&page, |row| [rows, row].concat())
    }

    /// Ends the tar with a carrier, which repeats the folder `d`. `root` is given the row of `page`.
    pub fn end_with(self, page: &[u8], root: impl FnOnce(Vec<u8>) -> Vec<u8>) -> Vec<u8> {
        let start = self.tar.0.len() + 512;
        let mut records = [self.mark(), comment(b"carrier")].concat();
        let mut push = |block: &[u8]| {
            records.extend(comment(&[b"block=", block].concat()));
            ((start + records.len() - 1 - block.len()) as u64, block.len() as u64)
        };
        let (offset, len) = push(page);
        let (version, first, last) = match self.is_incremental {
            true => (2, 0, self.claims.len() as u64 - 1),
            false => (1, self.claims[0].offset, self.claims.last().unwrap().offset),
        };
        let numbers = [offset, len, first, last - first].map(number).concat();
        let (offset, len) = push(&root(record(1, &[numbers, string(b""), string(b"\xff")])));
        let tar_len = start + (records.len() + 94).next_multiple_of(512) + 512 + 1024;
        let locator = format!("index={version} {ID:016x} {offset:016x} {len:016x} {tar_len:016x}");
        records.extend(comment(locator.as_bytes()));
        self.tar.entry(b'x', "pax", 0o644, records).folder("d/").end()
    }
}
