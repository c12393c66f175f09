//! Times the contenders in turns, so that a noisy moment costs each of them alike.

use std::fmt::{self, Display};
use std::hint::black_box;
use std::ops::Div;
use std::time::Instant;

use crate::cipher::{Cipher, Engine, Message};

pub const ROUNDS: usize = 301;
const MESSAGE: usize = 64 * 1024;
/// Calls between two readings of the clock.
const BURST: usize = 16;

/// The messages in a batch: as many as a cached file has.
const BATCH: usize = 4;

/// Room for the longest tag.
pub type Tag = [u8; 32];
pub type Seal = Box<dyn Fn(&mut [u8]) -> Tag>;
/// Returns whether the tag was accepted.
pub type Open = Box<dyn Fn(&mut [u8], &Tag) -> bool>;

pub struct Contender {
    pub library: String,
    pub cipher: String,
    pub work: Work,
}

pub enum Work {
    Single {
        seal: Seal,
        open: Open,
    },
    Batch(Engine, Cipher),
    /// Only the AES rounds that the cipher takes.
    Limit(Engine, Cipher),
}

/// MiB/s, or a ratio of them.
#[derive(Clone, Copy)]
pub struct Rates {
    pub encrypt: f64,
    pub decrypt: f64,
}

impl Rates {
    /// Reduces each direction on its own.
    fn summarize(all: &[Self], summary: impl Fn(Vec<f64>) -> f64) -> Self {
        Self {
            encrypt: summary(all.iter().map(|rates| rates.encrypt).collect()),
            decrypt: summary(all.iter().map(|rates| rates.decrypt).collect()),
        }
    }

    fn median(all: &[Self]) -> Self {
        Self::summarize(all, |mut values| {
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        })
    }

    pub fn geometric_mean(all: &[Self]) -> Self {
        Self::summarize(all, |values| {
            values.iter().product::<f64>().powf(1.0 / values.len() as f64)
        })
    }
}

impl Div for Rates {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self { encrypt: self.encrypt / other.encrypt, decrypt: self.decrypt / other.decrypt }
    }
}

impl Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.encrypt.fmt(f)?;
        f.write_str(" / ")?;
        self.decrypt.fmt(f)
    }
}

pub struct Results(Vec<(Contender, Rates)>);

impl Results {
    pub fn get(&self, library: &str, cipher: impl Display) -> Rates {
        let found = self.all_of(cipher).find(|&(name, _)| name == library);
        found.expect("it was in the race").1
    }

    /// Every library that ran `cipher`.
    pub fn all_of(&self, cipher: impl Display) -> impl Iterator<Item = (&str, Rates)> {
        let cipher = cipher.to_string();
        let matching = self.0.iter().filter(move |(c, _)| c.cipher == cipher);
        matching.map(|(contender, rates)| (contender.library.as_str(), *rates))
    }
}

#[repr(align(64))]
struct Memory([[u8; MESSAGE]; BATCH]);

pub fn run(contenders: Vec<Contender>) -> Results {
    let mut memory = Box::new(Memory([[0; MESSAGE]; BATCH]));
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            // The first burst wakes the vector units and fills the caches.
            time_burst(&contender.work, &mut memory);
            samples.push(time_burst(&contender.work, &mut memory));
        }
    }
    let medians = samples.iter().map(|samples| Rates::median(samples));
    Results(contenders.into_iter().zip(medians).collect())
}

/// Seals the memory in layers and then opens them, so that every tag is a real one.
fn time_burst(work: &Work, Memory(memory): &mut Memory) -> Rates {
    let mut tags = [Tag::default(); BURST];
    let (start, sealed);
    match *work {
        Work::Single { ref seal, ref open } => {
            start = Instant::now();
            for tag in &mut tags {
                *tag = seal(black_box(&mut memory[0]));
            }
            sealed = Instant::now();
            for tag in tags.iter().rev() {
                assert!(open(black_box(&mut memory[0]), tag));
            }
        }
        Work::Batch(engine, cipher) => {
            let (key, layers) = (&[1; 32][..cipher.key_len()], tags.as_chunks_mut::<BATCH>().0);
            let message = |data| Message { nonce: key, data, tag: Tag::default() };
            let mut batch = memory.each_mut().map(|bytes| message(bytes.as_mut_slice().into()));
            start = Instant::now();
            for tags in &mut *layers {
                engine.seal_batch(cipher, key, &mut batch);
                *tags = batch.each_ref().map(|message| message.tag);
            }
            sealed = Instant::now();
            for tags in layers.iter().rev() {
                batch.iter_mut().zip(tags).for_each(|(message, tag)| message.tag = *tag);
                assert_eq!(engine.open_batch(cipher, key, &mut batch), BATCH);
            }
        }
        Work::Limit(engine, cipher) => {
            let spin = || engine.spin_aes(cipher.family(), (BURST * MESSAGE) as u64);
            start = Instant::now();
            spin();
            sealed = Instant::now();
            spin();
        }
    }
    let opened = Instant::now();

    let mebibytes = (BURST * MESSAGE) as f64 / f64::from(1 << 20);
    Rates {
        encrypt: mebibytes / (sealed - start).as_secs_f64(),
        decrypt: mebibytes / (opened - sealed).as_secs_f64(),
    }
}
