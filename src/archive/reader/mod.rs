//! Yields the members that are wanted. It seeks to them by the index where it can, and otherwise
//! reads one header after the other.
//!
//! Only headers say what is restored, apart from the folders above a member that is selected. Each
//! header that is read is compared with its entry in the index.

mod night;
mod pass;
mod source;
mod waiting;

use anyhow::{Error, Result};

use self::night::{Night, NightPass};
use self::pass::{Current, Found, Pass, Step, UNUSABLE_INDEX, disagreement};
pub(super) use self::source::{Chain, gone};
use super::index::{Facts, Index, NightFacts, Selection};
use super::member::{Kind, Member, ReadFault};
use super::tar;
use crate::io::Buffer;
use crate::report::failure::{self, Failure, FailureKind};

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
    /// The same as `pass`, for an incremental archive.
    night_pass: Option<NightPass<'a>>,
    chain: &'a dyn Chain,
    /// Whether the archive's name says that it is incremental, or a full one of a backup.
    named_incremental: Option<bool>,
    /// Whether the last read has met an error that would recur for every other member.
    is_stuck: bool,
}

/// The chain of an archive that has none.
struct Alone;

impl Chain for Alone {
    fn check(&self, night: u64) -> Result<()> {
        Err(gone(night).into())
    }

    fn open(&self, night: u64) -> Result<tar::Members<'_>> {
        Err(gone(night).into())
    }
}

impl<'a> Members<'a> {
    pub fn new(tar: tar::Members<'a>) -> Self {
        Self {
            tar,
            index: None,
            complaint: None,
            pass: None,
            current: None,
            night_pass: None,
            chain: &Alone,
            named_incremental: None,
            is_stuck: false,
        }
    }

    /// For a night of a backup.
    pub fn in_chain(self, chain: &'a dyn Chain, is_incremental: bool) -> Self {
        Self { chain, named_incremental: Some(is_incremental), ..self }
    }

    /// The id in the archive's marks and what it says of its night, if it has a sound index.
    pub fn night(&mut self) -> Option<(u64, Option<&NightFacts>)> {
        self.open_index();
        self.index.as_ref()?.as_ref().map(|index| (index.marker.0, index.night.as_ref()))
    }

    /// The night whose archive holds the current member, or 0 for this one, and its offset there.
    pub fn origin(&self) -> (u64, u64) {
        self.current.as_ref().map_or((0, self.tar.start()), |it| (it.night, it.offset))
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
        let Some(pass) = &mut self.night_pass else { return self.tar.read(buffer, len) };
        pass.read(&mut self.tar, buffer, len)
            .inspect_err(|error| self.is_stuck = failure::ends_run(error))
    }

    /// Finds out whether anything went wrong while the current member was packed, and corrects
    /// `member`. Its data cannot be read after this.
    pub fn conclude(&mut self, member: &mut Member) -> Option<ReadFault> {
        let Some(current) = &mut self.current else {
            return self.tar.conclude(member);
        };
        if member.kind != Kind::File {
            return None;
        }
        if self.pass.as_ref().is_some_and(|pass| pass.is_whole && pass.is_in_step)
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
        if self.night_pass.is_some() { !self.is_stuck } else { self.tar.can_go_on() }
    }

    /// A number that identifies the current member, and is higher for one that was packed later.
    pub fn position(&self) -> u64 {
        self.current.as_ref().map_or(self.tar.start(), |current| current.position)
    }

    pub fn can_rewind(&self) -> bool {
        self.tar.can_rewind()
    }

    pub fn rewind(&mut self) {
        self.tar.rewind();
        (self.pass, self.night_pass, self.current) = (None, None, None);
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

    /// At the end, it says so if the archive has needed its index.
    fn next_without_index(&mut self, on_gap: &mut dyn FnMut(Error)) -> Result<Option<Member>> {
        let next = self.tar.next(&mut *on_gap);
        let damaged = |message: &str| Failure::of_kind(FailureKind::Damaged, message);
        if next.as_ref().map_or_else(failure::is_damage, Option::is_none) {
            if self.tar.is_incremental || self.named_incremental == Some(true) {
                let failure =
                    damaged("this is not the whole tree, but only what changed on one night");
                on_gap(failure.hint(match self.can_rewind() {
                    true => "its index is lost. Restore the night before with --at, and then this one over it with -f",
                    false => "name the folder of the backup, which a pipe cannot stand for",
                }).into());
            } else if self.named_incremental.is_some() && next.is_ok() {
                on_gap(
                    damaged("it has no sound index, so it may not be the night that its name says")
                        .into(),
                );
            } else if self.tar.is_incomplete {
                let failure = Failure::new("this night of a backup is incomplete");
                on_gap(failure.hint("name the folder of the backup, to see what it lacks").into());
            }
        }
        next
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
        let Some(Some(index)) = &self.index else { return self.next_without_index(on_gap) };
        if index.is_incremental {
            let (tar, chain) = (&mut self.tar, self.chain);
            let mut night = Night { tar, index, chain, wanted, reads_headers, on_gap };
            let pass = self.night_pass.get_or_insert_with(|| NightPass::new(&mut night));
            let Some((member, current)) = pass.next(&mut night)? else { return Ok(None) };
            self.current = current;
            return Ok(Some(member));
        }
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
