//! `--keep`: removes the chains that no kept night needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result};

use super::catalog::{Catalog, Night};
use super::folder;
use super::names::{ArchiveName, ChainName, Tag};
use crate::convert::Step;
use crate::report::failure::{self, Failure};
use crate::report::names::show;
use crate::setup::Setup;
use crate::stored::CompanionOptions;

pub(super) const DAY: i64 = 24 * 60 * 60;
/// A clock that is years ahead makes every night look old, and must not erase them all at once.
const MAX_REMOVED: usize = 2;
const NOTHING_REMOVED: &str = "--keep removes nothing until you mend it with `aegisx repair`, or start a new chain with --full";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    Nights(usize),
    Seconds(i64),
}

impl FromStr for Keep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
        let number = digits.parse::<u32>().ok().filter(|&number| number > 0);
        let days = |days: i64| number.map(|number| Self::Seconds(i64::from(number) * days * DAY));
        match &*text[digits.len()..].to_ascii_lowercase() {
            "" => number.map(|number| Self::Nights(number as usize)),
            "d" => days(1),
            "w" => days(7),
            "y" => days(366),
            "m" => return Err("m could mean minutes or months, so give days or weeks, as in 90d"),
            _ => None,
        }
        .ok_or("expected a number of nights from 1 up, or of days, weeks or years, as in 30d, 8w or 1y")
    }
}

/// A night of the backup, and whether it can be counted on.
#[derive(Clone, Copy)]
struct Judged {
    chain: ChainName,
    name: ArchiveName,
    is_good: bool,
}

/// The chains that no kept night needs, oldest first. `nights` are in the order of their numbers.
fn expired(chains: &[ChainName], nights: &[Judged], keep: Keep, now: i64) -> Vec<ChainName> {
    let good = || nights.iter().filter(|night| night.is_good);
    let Some(last) = good().next_back() else { return Vec::new() };
    let kept: BTreeSet<_> = match keep {
        Keep::Nights(count) => {
            let oldest = good().nth_back(count - 1).map_or(0, |night| night.name.number);
            nights.iter().filter(|night| night.name.number >= oldest).map(|it| it.chain).collect()
        }
        Keep::Seconds(period) => {
            // The tree as it was at the start of the period is in the newest night before that. If
            // the clock has been set, the newest by number and the newest by time may differ.
            // A night that was made while the clock was ahead must not go on making the others look old.
            let start = last.name.time.min(now) - period;
            let older = || good().filter(|night| night.name.time < start);
            let before = [older().next_back(), older().max_by_key(|night| night.name.time)];
            let within = nights.iter().filter(|night| night.name.time >= start);
            within.chain(before.into_iter().flatten()).map(|night| night.chain).collect()
        }
    };
    chains
        .iter()
        .copied()
        .filter(|chain| chain.first < last.chain.first && !kept.contains(chain))
        .collect()
}

pub(super) struct Retention<'a> {
    pub keep: Option<Keep>,
    pub tag: Tag,
    /// The number of the night that this run stores.
    pub number: u64,
    pub companions: &'a CompanionOptions,
    pub is_dry: bool,
    pub setup: &'a Setup,
    /// The folders of the chains that this run has removed.
    pub removed: Vec<PathBuf>,
}

impl Retention<'_> {
    /// A dry run gives the night that it would store as `tonight`.
    pub fn apply(
        &mut self,
        catalog: &Catalog,
        tonight: Option<(ChainName, ArchiveName)>,
    ) -> Result<()> {
        let Some(keep) = self.keep else { return Ok(()) };
        let is_left = |chain: &ChainName| !self.removed.contains(&catalog.folder_of(*chain));
        let chains = catalog
            .chains
            .iter()
            .filter(|(chain, files)| chain.tag == self.tag && !files.is_empty());
        let chains: Vec<_> = chains.map(|(chain, _)| *chain).filter(is_left).collect();
        let own = || {
            catalog
                .nights
                .iter()
                .filter_map(|it| Some((it, it.chain.filter(|it| chains.contains(it))?)))
        };
        let all = own().map(|(night, chain)| (chain, night.name)).chain(tonight);
        let mut nights: Vec<_> =
            all.map(|(chain, name)| Judged { chain, name, is_good: name.is_complete }).collect();
        let now = jiff::Timestamp::now().as_second();
        if expired(&chains, &nights, keep, now).is_empty() {
            return Ok(());
        }
        // Only now is it worth a look at every archive. A night counts only if it can be restored.
        let mut next_whole = BTreeMap::new();
        for ((night, chain), judged) in own().zip(&mut nights) {
            let next = next_whole.entry(chain).or_insert(chain.first);
            judged.is_good = *next == night.name.number
                && night.header_if_whole(&self.setup.reporter)?.is_some();
            *next += u64::from(judged.is_good);
            judged.is_good &= night.name.is_complete;
        }
        // A run that was cut off may have stored its night, and not its signature or its parity.
        let last = nights.iter().rfind(|it| it.is_good).copied();
        let lacks_companion = |night: &Night| {
            self.companions.signer.is_some() && !night.has_signature
                || self.companions.parity_percent.is_some() && !night.has_parity
        };
        let last_chain =
            || own().filter(|&(_, chain)| last.is_some_and(|it| it.chain == chain)).map(|it| it.0);
        if last_chain().any(lacks_companion) {
            return Ok(());
        }
        let mut expired = expired(&chains, &nights, keep, now);
        expired.truncate(MAX_REMOVED - self.removed.len());
        if !self.is_dry && !expired.is_empty() {
            // Damage in the middle of an archive shows only now. It must not be all that is left.
            for night in last_chain().filter(|it| it.name.number < self.number) {
                night
                    .check_against_parity(self.setup)
                    .map_err(|error| match failure::is_damage(&error) {
                        true => Failure::of(error).hint(NOTHING_REMOVED).into(),
                        false => error,
                    })
                    .with_context(|| night.job.name.clone())?;
            }
            let mut kept = own().filter(|(_, chain)| !expired.contains(chain));
            kept.try_for_each(|(night, _)| folder::sync(&night.path))?;
        }
        expired.into_iter().try_for_each(|chain| self.remove(catalog, chain))
    }

    fn remove(&mut self, catalog: &Catalog, chain: ChainName) -> Result<()> {
        for file in &catalog.chains[&chain] {
            if self.is_dry {
                self.setup.reporter.print(Step::Remove(file))?;
            } else {
                folder::remove(file)?;
                self.setup.reporter.detail(format_args!("{}: removed", show(file)));
            }
        }
        if !self.is_dry {
            folder::remove_if_empty(&catalog.folder_of(chain));
        }
        self.removed.push(catalog.folder_of(chain));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each night is its day, with `F` in front if it starts a chain and `!` behind if it is bad.
    /// Returns the numbers of the first nights of the chains that go.
    fn removed(nights: &str, keep: &str) -> Vec<u64> {
        let (mut chains, mut judged) = (Vec::new(), Vec::new());
        for (text, number) in nights.split(' ').zip(1..) {
            let is_full = text.starts_with('F');
            chains.extend(is_full.then_some(ChainName { first: number, tag: Tag(0) }));
            let time = text.trim_matches(['F', '!']).parse::<i64>().unwrap() * DAY;
            let name =
                ArchiveName { number, time, is_full, is_complete: true, is_compressed: false };
            judged.push(Judged {
                chain: *chains.last().unwrap(),
                name,
                is_good: !text.ends_with('!'),
            });
        }
        expired(&chains, &judged, keep.parse().unwrap(), 100 * DAY)
            .iter()
            .map(|chain| chain.first)
            .collect()
    }

    #[test]
    fn only_good_nights_count() {
        assert_eq!(removed("F1 2 F3 4 F5", "3"), [1]);
        assert_eq!(removed("F1 2 F3 4! F5", "3"), [0; 0]);
        assert_eq!(removed("F1 F2 F3! F4!", "1"), [1]);
        assert_eq!(removed("F1! F2!", "1"), [0; 0]);
        assert_eq!(removed("F1! F2", "2"), [0; 0]);
    }

    #[test]
    fn a_period_counts_back_from_the_last_good_night_and_keeps_one_more() {
        assert_eq!(removed("F1 F2 F3 F20 F99!", "7d"), [1, 2]);
        assert_eq!(removed("F1 F2 F3! F20", "1w"), [1, 3]);
    }

    #[test]
    fn a_night_with_a_wrong_time_neither_blocks_nor_hastens_removal() {
        assert_eq!(removed("F9000 F10 F11 F30", "7d"), [2]);
        assert_eq!(removed("F20 F21 F0", "7d"), [0; 0]);
        assert_eq!(removed("F10 F11 F0 F30", "7d"), [1]);
        assert_eq!(removed("F80 F81 F82 F9000", "1y"), [0; 0]);
    }
}
