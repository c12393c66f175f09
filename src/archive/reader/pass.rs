//! One pass over an archive by its index: which pages are loaded, which headers are read, and what
//! happens when either is damaged.

use std::collections::VecDeque;

use anyhow::{Error, Result, anyhow};

use crate::archive::index::{self, Entry, Index, Page, PageReader, Selection};
use crate::archive::member::{Kind, Member, ReadFault, normalized, shown};
use crate::archive::tar;
use crate::report::failure::{self, Failure, FailureKind};

/// Pages are loaded ahead up to this length, to save seeks between the index and the members.
const MAX_LOADED_LEN: u64 = 8 << 20;
pub(super) const UNUSABLE_INDEX: &str = "its index cannot be read, so the headers are read instead";

#[derive(Default)]
pub(super) struct Pass {
    /// Whether no member was named, so that every header is read.
    pub is_whole: bool,
    pages: Pages,
    /// The page that is being gone through.
    page: Option<(usize, PageReader)>,
    /// The offset of the latest entry.
    latest: Option<u64>,
    /// Where the data of the page's last wanted member ends.
    wanted_end: Option<u64>,
    /// While headers are read without the index: the offset of the last member to be read so.
    scan_until: Option<u64>,
    /// Whether the tar's next member must be the next entry, because none has been passed over.
    pub is_in_step: bool,
    /// Where the latest damage ends, and what it is.
    damage: Option<(u64, String)>,
}

/// What the index says of the member that has just been yielded.
pub(super) struct Current {
    /// It grows from each entry of the index to the next.
    pub position: u64,
    /// The night whose archive holds it, or 0 for this archive, and its offset there.
    pub night: u64,
    pub offset: u64,
    pub fault: Option<ReadFault>,
}

impl Current {
    pub fn of(&Entry { night, offset, fault, .. }: &Entry, position: u64) -> Self {
        Self { position, night, offset, fault }
    }
}

/// The pages that may hold a wanted member.
#[derive(Default)]
pub(super) struct Pages {
    to_load: VecDeque<usize>,
    loaded: VecDeque<(usize, Result<PageReader>)>,
}

impl Pages {
    pub fn new(index: &Index, wanted: &dyn Selection) -> Self {
        // With very many names, it is quicker to read every page than to compare each with each.
        let few = wanted.prefixes().filter(|prefixes| prefixes.len() <= 4096);
        let is_needed =
            |page: &Page| few.as_ref().is_none_or(|few| few.iter().any(|it| page.may_hold(it)));
        let to_load = (0..index.pages.len()).filter(|&it| is_needed(&index.pages[it].0)).collect();
        Self { to_load, loaded: VecDeque::new() }
    }

    /// The next page, with its number.
    pub fn next(
        &mut self,
        index: &Index,
        tar: &mut tar::Members,
    ) -> Option<(usize, Result<PageReader>)> {
        if self.loaded.is_empty() {
            tar.bytes().announce(0);
            let mut len = 0;
            while len < MAX_LOADED_LEN
                && let Some(number) = self.to_load.pop_front()
            {
                let place = &index.pages[number].1;
                len += (place.end - place.start).max(4096);
                self.loaded.push_back((number, index.load_page(tar.bytes(), number)));
            }
        }
        self.loaded.pop_front()
    }
}

/// About where a member ends in its tar. Its headers are nearly always of the shortest kind.
pub(super) fn end_of(entry: &Entry) -> u64 {
    entry.offset.saturating_add(entry.member.len).saturating_add(3 * tar::BLOCK as u64)
}

impl Pass {
    pub fn new(index: &Index, wanted: &dyn Selection) -> Self {
        let is_whole = wanted.prefixes().is_none();
        Self { is_whole, is_in_step: is_whole, pages: Pages::new(index, wanted), ..Self::default() }
    }

    fn is_damaged_at(&self, offset: u64) -> bool {
        self.damage.as_ref().is_some_and(|(end, _)| offset < *end)
    }
}

pub(super) enum Found {
    Indexed(Member, Current),
    /// A member whose page cannot be read, or the end.
    Unindexed(Option<Member>),
    /// What the tar has next, where the index has something else. The index is of no more use.
    Contradiction(Option<Member>),
}

/// The search for one member.
pub(super) struct Step<'s, 'a> {
    pub tar: &'s mut tar::Members<'a>,
    pub index: &'s Index,
    pub pass: &'s mut Pass,
    pub wanted: &'s dyn Selection,
    pub reads_headers: bool,
    pub on_gap: &'s mut dyn FnMut(Error),
}

impl Step<'_, '_> {
    pub fn run(&mut self) -> Result<Found> {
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
            entry.night == 0
                && (page.first..=page.last).contains(&entry.offset)
                && latest < Some(entry.offset)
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
        match pass.pages.next(index, self.tar) {
            None => return false,
            Some((number, Err(error))) => self.scan(&index.pages[number].0, error),
            Some((number, Ok(entries))) => {
                if self.reads_headers && !pass.is_whole {
                    let wanted =
                        entries.clone().filter(|it| self.wanted.wants(&it.normalized_name()));
                    pass.wanted_end = wanted.last().as_ref().map(end_of);
                }
                if self.reads_headers {
                    let end = if pass.is_whole { u64::MAX } else { pass.wanted_end.unwrap_or(0) };
                    self.tar.bytes().announce(end);
                }
                pass.page = Some((number, entries));
            }
        }
        true
    }

    /// Returns `None` for a member that is not wanted, or is lost.
    fn visit(&mut self, entry: Entry) -> Result<Option<Found>> {
        let current = Current::of(&entry, entry.offset);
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

/// The file is authentic, so whatever wrote the archive is at fault.
pub(super) fn disagreement(name: &[u8]) -> Error {
    let failure = Failure::of_kind(FailureKind::Damaged, "the index disagrees with the headers")
        .hint("the archive may be forged. From a pipe, `aegisx list` shows what the headers say");
    anyhow!(failure).context(shown(&normalized(name)))
}
