//! What salvage reports: the data that is lost, and the input that was of no use.

use std::ops::Range;

/// A range of plaintext that no authentic segment covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// Where it starts.
    pub offset: u64,
    /// Unknown if the end of the file is gone. At the end it rests on the end mark, a mere hint.
    pub len: Option<u64>,
}

/// Bytes of the input, not all of them zero, from which no data was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ignored {
    /// Where they are.
    pub range: Range<u64>,
    /// What they seem to be.
    pub kind: Leftover,
    /// Whether `range` counts the bytes that the armor decodes to, and not those of the input.
    pub in_armor: bool,
}

/// Why bytes were of no use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Leftover {
    /// Another aegisx file starts there.
    OtherFile,
    /// They repeat segments that were taken from elsewhere.
    Repeat,
    /// They are damaged, or belong at a place that was not found, or to something else.
    Unplaced,
    /// They are text around the armor.
    Text,
}

/// What salvage has found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvaged {
    /// The data that is lost, in order.
    pub lost: Vec<Loss>,
    /// Every part of the input that holds more than zeros, this file's data and its framing.
    pub ignored: Vec<Ignored>,
    /// Where this file starts, if what comes before it looks encrypted and is not its own. That may
    /// be all that is left of the file that was meant.
    pub follows_ciphertext: Option<u64>,
    /// Whether the length of the padding is lost, so that the output may end in extra zeros.
    pub padding_kept: bool,
    /// Whether some sectors could not be read.
    pub met_bad_sector: bool,
}
