//! Yields the members that are wanted. It seeks to them by the index where it can, and otherwise
//! reads one header after the other.
//!
//! Only headers say what is restored, apart from the folders above a member that is selected. Each
//! header that is read is compared with its entry in the index.

mod pass;

use anyhow::{Error, Result};

use self::pass::{Current, Found, Pass, Step, UNUSABLE_INDEX, disagreement};
use super::index::{Facts, Index, Selection};
use super::member::{Kind, Member, ReadFault};
use super::tar;
use crate::io::Buffer;

pub(crate) struct Members<'a> {
    tar: tar::Members<'a>,
    /// The index is opened when it is first needed, and there may be none.
    index: Option<Option<Index>>,
    /// What is wrong with the index, until that has been reported.
    complaint: Option<Error>,
    /// The state of this pass over the archive, once it has begun.
    pass: Option<Pass>,
    /// The current member, if it came from the index.
    current: Option<Current>,
}

impl<'a> Members<'a> {
    pub fn new(tar: tar::Members<'a>) -> Self {
        Self { tar, index: None, complaint: None, pass: None, current: None }
    }

    /// The next member that `wanted` may select, and `None` only once the file's end has
    /// authenticated. Without an index, that is every member. `on_gap` is told of damage that could
    /// be passed. `wanted` must stay the same until [`Self::rewind`].
    pub fn next(
        &mut self,
        wanted: &dyn Selection,
        mut on_gap: impl FnMut(Error),
    ) -> Result<Option<Member>> {
        self.advance(wanted, true, &mut on_gap)
    }

    /// Like [`Self::next`], but it reads no header if it need not. The member may then lack its
    /// extended attributes and its map of holes, and its data cannot be read.
    pub fn next_metadata(
        &mut self,
        wanted: &dyn Selection,
        mut on_gap: impl FnMut(Error),
    ) -> Result<Option<Member>> {
        self.advance(wanted, false, &mut on_gap)
    }

    /// What was to be packed, and what was left out, if a sound index tells.
    pub fn facts(&mut self) -> Option<Facts> {
        self.open_index();
        let facts = self.index.as_ref()?.as_ref()?.load_facts(self.tar.bytes());
        facts.map_err(|error| self.complaint = Some(error.context("its index cannot be read"))).ok()
    }

    /// Adds the next `len` bytes of the current member's data to `buffer`.
    pub fn read(&mut self, buffer: &mut Buffer, len: usize) -> Result<()> {
        self.tar.read(buffer, len)
    }

    /// Finds out whether anything went wrong while the current member was packed, and corrects
    /// `member`. Its data cannot be read after this.
    pub fn conclude(&mut self, member: &mut Member) -> Option<ReadFault> {
        let (Some(current), Some(pass)) = (&mut self.current, &self.pass) else {
            return self.tar.conclude(member);
        };
        if member.kind != Kind::File {
            return None;
        }
        if pass.is_whole
            && pass.is_in_step
            && let Some(fault) = self.tar.fault_ahead()
            && fault != std::mem::replace(&mut current.fault, fault)
        {
            self.complaint = Some(disagreement(&member.name));
        }
        current.fault.inspect(|&fault| member.correct(fault))
    }

    /// What the index says went wrong with the current member, which can be told before its data is read.
    pub fn known_fault(&self) -> Option<ReadFault> {
        self.current.as_ref()?.fault
    }

    /// Whether [`Self::conclude`] has found that the next member replaces the current one.
    pub fn is_second_reading_next(&self) -> bool {
        self.known_fault() == Some(ReadFault::Replaced) || self.tar.is_second_reading_next()
    }

    /// Whether there may be more to read after [`Self::read`] has failed.
    pub fn can_go_on(&mut self) -> bool {
        self.tar.can_go_on()
    }

    /// An offset that identifies the current member, and grows from each member to the next.
    pub fn position(&self) -> u64 {
        self.current.as_ref().map_or(self.tar.start(), |current| current.offset)
    }

    pub fn can_rewind(&self) -> bool {
        self.tar.can_rewind()
    }

    pub fn rewind(&mut self) {
        self.tar.rewind();
        (self.pass, self.current) = (None, None);
    }

    /// Shows `visit` the names that `wanted` may select, until it returns false, and then rewinds.
    /// Whatever is wrong with the archive is left for the next pass to report.
    pub fn search(&mut self, wanted: &dyn Selection, mut visit: impl FnMut(&[u8]) -> bool) {
        self.open_index();
        let complaint = self.complaint.take();
        while matches!(self.next_metadata(wanted, drop), Ok(Some(member)) if visit(&member.name)) {}
        self.rewind();
        self.complaint = complaint;
    }

    fn open_index(&mut self) {
        self.index.get_or_insert_with(|| {
            Index::open(self.tar.bytes()).unwrap_or_else(|error| {
                self.complaint = Some(error.context(UNUSABLE_INDEX));
                None
            })
        });
    }

    fn advance(
        &mut self,
        wanted: &dyn Selection,
        reads_headers: bool,
        on_gap: &mut dyn FnMut(Error),
    ) -> Result<Option<Member>> {
        self.open_index();
        self.complaint.take().into_iter().for_each(&mut *on_gap);
        self.current = None;
        let Some(Some(index)) = &self.index else { return self.tar.next(on_gap) };
        let pass = self.pass.get_or_insert_with(|| Pass::new(index, wanted));
        let mut step = Step { tar: &mut self.tar, index, pass, wanted, reads_headers, on_gap };
        let found = step.run()?;
        Ok(match found {
            Found::Indexed(member, current) => {
                self.current = Some(current);
                Some(member)
            }
            Found::Unindexed(member) => member,
            Found::Contradiction(member) => {
                self.index = Some(None);
                member
            }
        })
    }
}
