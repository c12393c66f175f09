//! age's stanzas, in their one canonical form. Plugins speak in them, and slots store them.

use std::io::Read;

use base64ct::{Base64Unpadded, Encoding};
use zeroize::Zeroizing;

use crate::io::fill;

const ARROW: &str = "-> ";
/// The symbols in each line of a body but the last, which has fewer.
const LINE_LEN: usize = 64;
const LINE_BYTES: usize = LINE_LEN / 4 * 3;

/// Any part may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Stanza {
    /// One or more words of printable ASCII, with one space between each two.
    head: Zeroizing<String>,
    pub body: Zeroizing<Vec<u8>>,
}

/// Why there is no stanza.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoStanza {
    Ended,
    Malformed(&'static str),
}

impl Stanza {
    pub fn new(words: &[&str], body: &[u8]) -> Self {
        Self { head: Zeroizing::new(words.join(" ")), body: Zeroizing::new(body.into()) }
    }

    pub fn words(&self) -> Vec<&str> {
        self.head.split(' ').collect()
    }

    /// Reads no further than the stanza's end. The caller must bound `input`.
    pub fn read(input: &mut impl Read) -> Result<Self, NoStanza> {
        let malformed = |why| Err(NoStanza::Malformed(why));
        for expected in ARROW.bytes() {
            if next_byte(input)? != expected {
                return malformed("a line that is no stanza");
            }
        }
        let head = read_line(input, usize::MAX)?;
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_graphic());
        let Some(head) = str::from_utf8(&head).ok().filter(|head| head.split(' ').all(is_word))
        else {
            return malformed("a stanza whose first line is malformed");
        };
        // A secret fits in one line, so growing leaves no copy of it behind.
        let mut body = Zeroizing::new(Vec::with_capacity(LINE_BYTES));
        loop {
            let symbols = read_line(input, LINE_LEN)?;
            let mut bytes = Zeroizing::new([0; LINE_BYTES]);
            match Base64Unpadded::decode(&*symbols, &mut *bytes) {
                Ok(bytes) => body.extend_from_slice(bytes),
                Err(_) => return malformed("a stanza whose body is not canonical base64"),
            }
            if symbols.len() < LINE_LEN {
                return Ok(Self { head: Zeroizing::new(head.into()), body });
            }
        }
    }

    /// All of `text` as stanzas, if it is that.
    pub fn parse_all(mut text: &[u8]) -> Option<Vec<Self>> {
        std::iter::from_fn(|| (!text.is_empty()).then(|| Self::read(&mut text).ok())).collect()
    }

    pub fn text_of(stanzas: &[Self]) -> Zeroizing<Vec<u8>> {
        let bound = |it: &Self| ARROW.len() + it.head.len() + 2 * it.body.len() + 4;
        let mut text = Zeroizing::new(Vec::with_capacity(stanzas.iter().map(bound).sum()));
        for Self { head, body } in stanzas {
            text.extend(ARROW.bytes().chain(head.bytes()).chain([b'\n']));
            let (full, last) = body.as_chunks::<LINE_BYTES>();
            for bytes in full.iter().map(|bytes| &bytes[..]).chain([last]) {
                let symbols = Zeroizing::new(Base64Unpadded::encode_string(bytes));
                text.extend(symbols.bytes().chain([b'\n']));
            }
        }
        text
    }
}

fn read_line(input: &mut impl Read, limit: usize) -> Result<Zeroizing<Vec<u8>>, NoStanza> {
    let mut line = Zeroizing::new(Vec::with_capacity(LINE_LEN));
    loop {
        match next_byte(input)? {
            b'\n' => return Ok(line),
            _ if line.len() == limit => {
                return Err(NoStanza::Malformed("a stanza with an overlong line in its body"));
            }
            byte => line.push(byte),
        }
    }
}

/// One at a time, since a buffered reader would keep what it read unwiped.
fn next_byte(input: &mut impl Read) -> Result<u8, NoStanza> {
    let mut byte = [0];
    matches!(fill(input, &mut byte), Ok(1)).then_some(byte[0]).ok_or(NoStanza::Ended)
}
