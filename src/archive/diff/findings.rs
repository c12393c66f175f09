//! Collects the differences, and prints them in order of name.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, anyhow};

use super::batch::Outcome;
use super::change::{Aspects, Change};
use crate::archive::member::shown;
use crate::report::Reporter;
use crate::report::failure::FailureKind;
use crate::select::exclude::Glob;

/// Past this much memory the differences are printed early, and so are sorted only in runs.
const MAX_WEIGHT: usize = 32 << 20;
const PRINTED_AT_ONCE: usize = 32 << 10;

/// How a difference is printed. The name is normalized.
pub(crate) type Line = fn(&[u8], Change) -> String;

pub(super) struct Findings<'a> {
    pub reporter: &'a Reporter,
    line: Line,
    /// `diff --exclude`
    ignored: &'a [Glob],
    /// How each member that the tree has differs, by a keyed hash of its name. It is `None` if the
    /// member could not be compared.
    compared: HashMap<u64, Option<Aspects>>,
    key: RandomState,
    /// They wait because a later member of the same name is the one that counts.
    unprinted: BTreeMap<Vec<u8>, Change>,
    weight: usize,
}

impl<'a> Findings<'a> {
    pub fn new(line: Line, ignored: &'a [Glob], reporter: &'a Reporter) -> Self {
        let (compared, key, unprinted) = Default::default();
        Self { reporter, line, ignored, compared, key, unprinted, weight: 0 }
    }

    pub fn is_member(&self, name: &[u8]) -> bool {
        self.compared.contains_key(&self.key.hash_one(name))
    }

    pub fn ignores(&self, name: &[u8], is_folder: bool) -> bool {
        self.ignored.iter().any(|glob| glob.covers_member(name, is_folder))
    }

    /// Takes the outcome of a member, and returns how the tree's file differs, if that is known.
    pub fn record(
        &mut self,
        name: &[u8],
        is_folder: bool,
        outcome: Outcome,
    ) -> Result<Option<Aspects>> {
        let compared = match outcome {
            Outcome::Absent => return self.add(name, is_folder, Change::Removed).map(|()| None),
            Outcome::Present(aspects) => Ok(aspects),
            Outcome::SameFileAs(original) => {
                let aspects = self.compared.get(&self.key.hash_one(&original[..]));
                aspects.copied().flatten().ok_or_else(|| {
                    anyhow!("that member was not compared")
                        .context(format!("a hard link to {}", shown(&original)))
                })
            }
            Outcome::Failed(error) => Err(error),
        };
        let aspects = compared.as_ref().ok().copied();
        self.compared.insert(self.key.hash_one(name), aspects);
        match compared {
            Ok(aspects) if aspects.is_empty() => _ = self.unprinted.remove(name),
            Ok(aspects) => self.add(name, is_folder, Change::Changed(aspects))?,
            Err(error) => self.fail(name, is_folder, error),
        }
        Ok(aspects)
    }

    pub fn fail(&self, name: &[u8], is_folder: bool, error: anyhow::Error) {
        if !self.ignores(name, is_folder) {
            self.reporter.member_error(&error.context("not compared").context(shown(name)));
        }
    }

    pub fn add(&mut self, name: &[u8], is_folder: bool, change: Change) -> Result<()> {
        if !self.ignores(name, is_folder) {
            self.unprinted.insert(name.to_vec(), change);
            self.weight += name.len() + 64;
        }
        if self.weight > MAX_WEIGHT { self.print() } else { Ok(()) }
    }

    pub fn print(&mut self) -> Result<()> {
        if !self.unprinted.is_empty() {
            self.reporter.count_failure(FailureKind::Differs);
        }
        let mut text = String::new();
        self.weight = 0;
        for (name, change) in std::mem::take(&mut self.unprinted) {
            text += &(self.line)(&name, change);
            if text.len() >= PRINTED_AT_ONCE {
                self.reporter.print(std::mem::take(&mut text))?;
            }
        }
        self.reporter.print(text)
    }
}
