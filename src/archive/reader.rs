//! Yields the members that are wanted. It seeks to them by the index where it can, and otherwise
//! reads one header after the other.
//!
//! Only headers say what is restored, apart from the folders above a member that is selected. Each
//! header that is read is compared with its entry in the index.

use std::collections::VecDeque;

use anyhow::{Error, Result, anyhow};

use super::index::{self, Entry, Facts, Index, Page, PageReader, Selection};
use super::member::{Kind, Member, ReadFault, shown};
use super::tar;
use crate::io::Buffer;
use crate::report::failure::{self, Failure, FailureKind};

/// Pages are loaded ahead up to this length, to save seeks between the index and the members.
const MAX_LOADED_LEN: u64 = 8 << 20;
const UNUSABLE_INDEX: &str = "its index cannot be read, so the headers are read instead";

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

#[derive(Default)]
struct Pass {
    /// Whether no member was named, so that every header is read.
    is_whole: bool,
    /// The numbers of the pages that are needed, and not loaded yet.
    to_load: VecDeque<usize>,
    loaded: VecDeque<(usize, Result<PageReader>)>,
    /// The page that is being gone through.
    page: Option<(usize, PageReader)>,
    /// The offset of the latest entry.
    latest: Option<u64>,
    /// Where the data of the page's last wanted member ends.
    wanted_end: Option<u64>,
    /// While headers are read without the index: the offset of the last member to be read so.
    scan_until: Option<u64>,
    /// Whether the tar's next member must be the next entry, because none has been passed over.
    is_in_step: bool,
    /// Where the latest damage ends, and what it is.
    damage: Option<(u64, String)>,
}

struct Current {
    offset: u64,
    fault: Option<ReadFault>,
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

impl Pass {
    fn new(index: &Index, wanted: &dyn Selection) -> Self {
        let prefixes = wanted.prefixes();
        // With very many names, it is quicker to read every page than to compare each with each.
        let few = prefixes.as_ref().filter(|prefixes| prefixes.len() <= 4096);
        let is_needed = |page: &Page| few.is_none_or(|few| few.iter().any(|it| page.may_hold(it)));
        Self {
            is_whole: prefixes.is_none(),
            is_in_step: prefixes.is_none(),
            to_load: (0..index.pages.len()).filter(|&it| is_needed(&index.pages[it].0)).collect(),
            ..Self::default()
        }
    }
}

enum Found {
    Indexed(Member, Current),
    /// A member whose page cannot be read, or the end.
    Unindexed(Option<Member>),
    /// What the tar has next, where the index has something else. The index is of no more use.
    Contradiction(Option<Member>),
}

/// The search for one member.
struct Step<'s, 'a> {
    tar: &'s mut tar::Members<'a>,
    index: &'s Index,
    pass: &'s mut Pass,
    wanted: &'s dyn Selection,
    reads_headers: bool,
    on_gap: &'s mut dyn FnMut(Error),
}

impl Step<'_, '_> {
    fn run(&mut self) -> Result<Found> {
        loop {
            if let Some(last) = self.pass.scan_until.take() {
                let member = self.tar.next(&mut *self.on_gap)?;
                if member.is_some() && self.tar.start() <= last {
                    self.pass.scan_until = (self.tar.start() < last).then_some(last);
                    return Ok(Found::Unindexed(member));
                }
            } else if let Some(entry) = self.next_entry() {
                if let Some(found) = self.visit(entry)? {
                    return Ok(found);
                }
            } else if self.pass.scan_until.is_none() && !self.open_next_page() {
                return self.finish();
            }
        }
    }

    /// Returns `None` at the end of the page, and where that turns out to be malformed.
    fn next_entry(&mut self) -> Option<Entry> {
        let (number, entries) = self.pass.page.as_mut()?;
        let (page, latest) = (&self.index.pages[*number].0, self.pass.latest);
        let is_in_order = |entry: &Entry| {
            (page.first..=page.last).contains(&entry.offset) && latest < Some(entry.offset)
        };
        let is_done = entries.is_done();
        if let Some(entry) = entries.next().filter(is_in_order) {
            self.pass.latest = Some(entry.offset);
            return Some(entry);
        }
        self.pass.page = None;
        if !is_done {
            self.scan(page, index::malformed().into());
        }
        None
    }

    /// Falls back on the headers for those members of `page` that have not come yet.
    fn scan(&mut self, page: &Page, error: Error) {
        (self.on_gap)(error.context(UNUSABLE_INDEX));
        let latest = self.pass.latest.filter(|&latest| latest >= page.first);
        if !self.pass.is_in_step || !self.reads_headers {
            self.tar.seek(latest.unwrap_or(page.first));
            if latest.is_some() {
                // This member has come already. If its header is bad, the search goes on after it.
                let _ = self.tar.next_sound();
            }
        }
        self.tar.bytes().read_ahead_until(None);
        (self.pass.scan_until, self.pass.is_in_step) = (Some(page.last), false);
    }

    /// Says whether there was another page.
    fn open_next_page(&mut self) -> bool {
        let (pass, index) = (&mut *self.pass, self.index);
        if pass.loaded.is_empty() {
            let mut len = 0;
            while len < MAX_LOADED_LEN
                && let Some(number) = pass.to_load.pop_front()
            {
                let place = &index.pages[number].1;
                len += (place.end - place.start).max(4096);
                pass.loaded.push_back((number, index.load_page(self.tar.bytes(), number)));
            }
        }
        match pass.loaded.pop_front() {
            None => return false,
            Some((number, Err(error))) => self.scan(&index.pages[number].0, error),
            Some((number, Ok(entries))) => {
                if self.reads_headers && !pass.is_whole {
                    let wanted =
                        entries.clone().filter(|it| self.wanted.wants(&it.normalized_name()));
                    pass.wanted_end =
                        wanted.last().map(|it| it.offset.saturating_add(it.member.len));
                }
                pass.page = Some((number, entries));
            }
        }
        true
    }

    /// Returns `None` for a member that is not wanted, or is lost.
    fn visit(&mut self, entry: Entry) -> Result<Option<Found>> {
        let current = Current { offset: entry.offset, fault: entry.fault };
        let name = entry.normalized_name();
        let is_wanted = self.wanted.wants(&name);
        let is_above = || entry.member.kind == Kind::Folder && self.wanted.wants_folder(&name);
        // A pass over the whole archive also checks the headers of members that are excluded.
        let is_checked = self.pass.is_whole && self.reads_headers;
        if !is_wanted && !is_checked && !is_above() {
            return Ok(None);
        }
        // A header may cost a whole frame of zstd, so that of a folder above is read only for its ACLs.
        if !self.reads_headers || !(is_wanted || is_checked || entry.has_xattrs) {
            self.pass.is_in_step = false;
            return Ok(Some(Found::Indexed(entry.member, current)));
        }
        let was_in_step = std::mem::take(&mut self.pass.is_in_step);
        let header = match self.read_header(entry.offset, was_in_step) {
            Ok(header) => header,
            Err(error) if self.pass.is_damaged_at(entry.offset) => {
                (self.on_gap)(error.context(format!("{} is lost", shown(&name))));
                return Ok(None);
            }
            Err(error) if failure::is_damage(&error) && !was_in_step => {
                return Err(disagreement(&name));
            }
            Err(error) => {
                return Err(error.context(format!("{} is lost, and all after it", shown(&name))));
            }
        };
        match header {
            Some(header) if self.tar.is_marked_at(entry.offset) && entry.agrees_with(&header) => {
                self.pass.is_in_step = self.pass.is_whole;
                Ok(Some(Found::Indexed(header, current)))
            }
            // Unless the tar was read up to here, this offset may lie anywhere in it.
            _ if !was_in_step => Err(disagreement(&name)),
            header => self.contradict(&name, header).map(Some),
        }
    }

    fn read_header(&mut self, offset: u64, is_in_step: bool) -> Result<Option<Member>> {
        if let Some((_, cause)) = self.pass.damage.as_ref().filter(|(end, _)| offset < *end) {
            return Err(Failure::of_kind(FailureKind::Damaged, cause).into());
        }
        if is_in_step && let Ok(header) = self.tar.next_sound() {
            return Ok(header);
        }
        self.tar.bytes().read_ahead_until(self.pass.wanted_end);
        self.tar.seek(offset);
        self.tar.next_sound().inspect_err(|error| {
            let end = self.tar.bytes().past_damage();
            self.pass.damage = end.map(|end| (end, failure::message(error)));
        })
    }

    fn contradict(&mut self, name: &[u8], header: Option<Member>) -> Result<Found> {
        (self.on_gap)(disagreement(name));
        if header.is_none() {
            self.tar.read_to_end()?;
        }
        Ok(Found::Contradiction(header))
    }

    /// After the last entry: checks that the tar has no more members, and that the file ends properly.
    fn finish(&mut self) -> Result<Found> {
        self.tar.bytes().read_ahead_until(None);
        if std::mem::take(&mut self.pass.is_in_step) && self.reads_headers {
            match self.tar.next_sound() {
                Ok(None) => return self.tar.read_to_end().map(|()| Found::Unindexed(None)),
                Ok(Some(header)) => return self.contradict(&header.name.clone(), Some(header)),
                Err(error) => (self.on_gap)(error.context("its index cannot be read")),
            }
        }
        self.tar.seek(self.index.end);
        self.tar.read_to_end().map(|()| Found::Unindexed(None))
    }
}

impl Pass {
    fn is_damaged_at(&self, offset: u64) -> bool {
        self.damage.as_ref().is_some_and(|(end, _)| offset < *end)
    }
}

/// The file is authentic, so whatever wrote the archive is at fault.
fn disagreement(name: &[u8]) -> Error {
    let failure = Failure::of_kind(FailureKind::Damaged, "the index disagrees with the headers")
        .hint("the archive may be forged. From a pipe, `aegisx list` shows what the headers say");
    anyhow!(failure).context(shown(&super::member::normalized(name)))
}
