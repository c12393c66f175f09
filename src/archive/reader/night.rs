//! One pass over a night of a backup, whose index points into the earlier archives of its chain.
//!
//! The folders, and what the night's own archive holds, come in the order of the index. The other
//! files follow, one archive after the other, so that each of those is opened once and read forwards.
//! Hard links come last.

use std::collections::{BTreeMap, HashSet, VecDeque};

use anyhow::{Error, Result};

use super::pass::{Current, Pages, end_of};
use super::source::{self, Chain, Damage};
use super::waiting::{Turn, Waiting};
use crate::archive::index::{self, Entry, Index, PageReader, Prefix, Selection};
use crate::archive::member::{Kind, Member, normalized, shown};
use crate::archive::tar::{self, Marker};
use crate::io::Buffer;
use crate::report::failure::{self, Failure};

/// Once the waiting members take this much memory, they are read before the index goes on.
const MAX_WAITING_WEIGHT: usize = 96 << 20;
/// Wanted members that lie closer together than this are read in one go.
const MAX_GAP: u64 = 8 << 20;
/// What stands for the night of a hard link, which needs no archive, and must follow its file.
const HARD_LINKS: u64 = u64::MAX;

/// What a [`NightPass`] works with.
pub(super) struct Night<'s, 'a> {
    pub tar: &'s mut tar::Members<'a>,
    pub index: &'s Index,
    pub chain: &'a dyn Chain,
    pub wanted: &'s dyn Selection,
    pub reads_headers: bool,
    pub on_gap: &'s mut dyn FnMut(Error),
}

pub(super) struct NightPass<'a> {
    pages: Pages,
    /// The page that is being gone through, with its number.
    page: Option<(usize, PageReader)>,
    /// The position in the index of that page's next entry.
    position: u64,
    is_whole: bool,
    waiting: BTreeMap<u64, Waiting>,
    waiting_weight: usize,
    /// The members of one earlier night that are being read, and its archive.
    turn: Option<(Turn, Option<Result<tar::Members<'a>, Failure>>)>,
    /// The damage in that archive, and in the night's own.
    damage: Damage,
    own_damage: Damage,
    /// The offset of the current member.
    offset: u64,
    /// The offsets of the night's own members that the index has shown.
    own_offsets: HashSet<u64>,
    /// The pages that cannot be read. Their members are looked for in the headers at the end.
    lost_pages: VecDeque<usize>,
    is_scanning: bool,
}

impl<'a> NightPass<'a> {
    pub fn new(night: &mut Night<'_, 'a>) -> Self {
        // A pass that reads data names each member that is lost. Any other must not be silent either.
        let needed = night.index.night.iter().flat_map(|facts| facts.earlier.keys());
        let missing = needed.filter(|_| !night.reads_headers).map(|&it| night.chain.check(it));
        missing.filter_map(Result::err).for_each(&mut *night.on_gap);
        Self {
            pages: Pages::new(night.index, night.wanted),
            page: None,
            position: 0,
            is_whole: night.wanted.prefixes().is_none(),
            waiting: BTreeMap::new(),
            waiting_weight: 0,
            turn: None,
            damage: Damage::default(),
            own_damage: Damage::default(),
            offset: 0,
            own_offsets: HashSet::new(),
            lost_pages: VecDeque::new(),
            is_scanning: false,
        }
    }

    /// A member that was found by its header alone comes with no [`Current`].
    pub fn next(&mut self, night: &mut Night<'_, 'a>) -> Result<Option<(Member, Option<Current>)>> {
        while !self.is_scanning {
            let found = if self.turn.is_some() {
                self.next_in_turn(night)?
            } else if self.waiting_weight <= MAX_WAITING_WEIGHT
                && let Some((entry, position)) = self.next_entry(night)?
            {
                self.visit(entry, position, night)?
            } else if self.start_turn(night) {
                None
            } else if self.lost_pages.is_empty() {
                night.tar.bytes().read_ahead_until(None);
                night.tar.seek(night.index.end);
                return night.tar.read_to_end().map(|()| None);
            } else {
                night.tar.bytes().read_ahead_until(None);
                night.tar.rewind();
                self.is_scanning = true;
                None
            };
            if let Some((member, current)) = found {
                self.offset = current.offset;
                return Ok(Some((member, Some(current))));
            }
        }
        Ok(self.next_of_lost_pages(night)?.map(|member| (member, None)))
    }

    /// Adds the next `len` bytes of the current member's data to `buffer`.
    pub fn read(
        &mut self,
        own: &mut tar::Members<'a>,
        buffer: &mut Buffer,
        len: usize,
    ) -> Result<()> {
        let (tar, damage) = match &mut self.turn {
            Some((_, Some(Ok(earlier)))) => (earlier, &mut self.damage),
            _ => (own, &mut self.own_damage),
        };
        tar.read(buffer, len).inspect_err(|error| damage.note(tar, self.offset, error))
    }

    fn next_entry(&mut self, night: &mut Night) -> Result<Option<(Entry, u64)>> {
        loop {
            if let Some((number, entries)) = &mut self.page {
                let (number, is_done) = (*number, entries.is_done());
                let is_in_page = self.position <= night.index.pages[number].0.last;
                if let Some(entry) = entries.next().filter(|_| is_in_page) {
                    let position = self.position;
                    self.position = position.saturating_add(1);
                    return Ok(Some((entry, position)));
                }
                self.page = None;
                if !is_done || is_in_page {
                    self.lose_page(number, index::malformed().into(), night)?;
                }
            }
            match self.pages.next(night.index, night.tar) {
                None => return Ok(None),
                Some((number, Err(error))) => self.lose_page(number, error, night)?,
                Some((number, Ok(entries))) => {
                    if night.reads_headers {
                        self.announce_own_members(entries.clone(), night);
                    }
                    (self.page, self.position) =
                        (Some((number, entries)), night.index.pages[number].0.first);
                }
            }
        }
    }

    fn announce_own_members(&self, entries: PageReader, Night { tar, wanted, .. }: &mut Night) {
        let own = entries.filter(|it| it.night == 0 && wanted.wants(&it.normalized_name()));
        let end = if self.is_whole { u64::MAX } else { own.last().as_ref().map_or(0, end_of) };
        tar.bytes().read_ahead_until(Some(end));
        tar.bytes().announce(end);
    }

    fn lose_page(&mut self, number: usize, error: Error, night: &mut Night) -> Result<()> {
        if failure::ends_run(&error) {
            return Err(error);
        }
        let [first, last] = night.index.pages[number].0.bounds().map(shown);
        let loss = format!("its index has lost the unchanged files from {first} to {last}");
        (night.on_gap)(error.context(loss));
        self.lost_pages.push_back(number);
        Ok(())
    }

    /// Returns nothing for a member that is not wanted, has to wait, or is lost.
    fn visit(
        &mut self,
        entry: Entry,
        position: u64,
        night: &mut Night,
    ) -> Result<Option<(Member, Current)>> {
        let (name, kind) = (entry.normalized_name(), &entry.member.kind);
        let is_wanted = night.wanted.wants(&name);
        if entry.night == 0 {
            self.own_offsets.insert(entry.offset);
        }
        if !(is_wanted || *kind == Kind::Folder && night.wanted.wants_folder(&name)) {
            return Ok(None);
        }
        let waits_for = match kind {
            Kind::HardLink(_) => Some(HARD_LINKS),
            Kind::File if entry.night != 0 => Some(entry.night),
            _ => None,
        };
        if let Some(turn) = waits_for.filter(|_| night.reads_headers) {
            let max_gap = if self.is_whole { u64::MAX } else { MAX_GAP };
            self.waiting_weight +=
                self.waiting.entry(turn).or_default().push(entry, position, max_gap);
            return Ok(None);
        }
        let current = Current::of(&entry, position);
        if !night.reads_headers || entry.night != 0 || !(is_wanted || entry.has_xattrs) {
            return Ok(Some((entry.member, current)));
        }
        let header = self.own_damage.read_header(night.tar, &entry);
        Ok(unless_lost(header, &entry, night)?.map(|header| (header, current)))
    }

    /// Opens the next archive that members wait for, and says whether there was one.
    fn start_turn(&mut self, night: &Night<'_, 'a>) -> bool {
        let Some((number, waiting)) = self.waiting.pop_first() else { return false };
        if self.waiting.is_empty() {
            self.waiting_weight = 0;
        }
        let open = || {
            let marker = night.index.night.as_ref().and_then(|facts| facts.earlier.get(&number));
            let marker = Marker(*marker.ok_or_else(index::malformed)?);
            source::open(night.chain, number, marker).map_err(Failure::of)
        };
        self.turn = Some((waiting.into_turn(), (number != HARD_LINKS).then(open)));
        self.damage = Damage::default();
        true
    }

    fn next_in_turn(&mut self, night: &mut Night) -> Result<Option<(Member, Current)>> {
        let Some((turn, archive)) = &mut self.turn else { return Ok(None) };
        let Some((entry, position, end)) = turn.next() else {
            self.turn = None;
            return Ok(None);
        };
        let current = Current::of(&entry, position);
        let header = match archive {
            None => return Ok(Some((entry.member, current))),
            Some(Err(failure)) => Err(failure.clone().into()),
            Some(Ok(tar)) => {
                tar.bytes().read_ahead_until(Some(end));
                tar.bytes().announce(end);
                let header = self.damage.read_header(tar, &entry);
                header.map_err(|error| error.context(format!("night {}", entry.night)))
            }
        };
        Ok(unless_lost(header, &entry, night)?.map(|header| (header, current)))
    }

    /// The next member of the night's own archive that a lost page may have described.
    fn next_of_lost_pages(&mut self, night: &mut Night) -> Result<Option<Member>> {
        while let Some(member) = night.tar.next(&mut *night.on_gap)? {
            let name = Prefix { bytes: normalized(&member.name), is_whole_name: true };
            let may_hold = |&number: &usize| night.index.pages[number].0.may_hold(&name);
            if !self.own_offsets.contains(&night.tar.start())
                && self.lost_pages.iter().any(may_hold)
            {
                return Ok(Some(member));
            }
        }
        Ok(None)
    }
}

/// Names a member whose header cannot be had. Only an error that would recur for all the others
/// ends the pass.
fn unless_lost(header: Result<Member>, entry: &Entry, night: &mut Night) -> Result<Option<Member>> {
    match header {
        Ok(header) => Ok(Some(header)),
        Err(error) if failure::ends_run(&error) => Err(error),
        Err(error) => {
            (night.on_gap)(error.context(format!("{} is lost", shown(&entry.normalized_name()))));
            Ok(None)
        }
    }
}
