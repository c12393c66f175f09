//! The earlier interface, until its last caller has moved.

use std::ops::{Deref, DerefMut};

use super::{OutputOptions, Outputs};
use crate::fs::staged::Durability;

impl From<Durability> for OutputOptions {
    fn from(durability: Durability) -> Self {
        Self { durability, ..Self::default() }
    }
}

impl Deref for Outputs {
    type Target = OutputOptions;
    fn deref(&self) -> &OutputOptions {
        &self.options
    }
}

impl DerefMut for Outputs {
    fn deref_mut(&mut self) -> &mut OutputOptions {
        &mut self.options
    }
}

impl crate::fs::direct::DirectIo {
    pub fn new(mode: crate::cli::args::IoMode, threads_flag: Option<usize>) -> Self {
        match mode {
            crate::cli::args::IoMode::Auto => Self::automatic(threads_flag),
            crate::cli::args::IoMode::Cached => Self::Never,
            crate::cli::args::IoMode::Direct => Self::Always,
        }
    }
}
