//! Restores hard links. A link to a member that was not wanted gets that member's data in a later pass.

use anyhow::{Context, Result, anyhow};

use super::{Unpacking, check_name};
use crate::archive::index::Names;
use crate::archive::member::{Kind, Member, normalized, shown, split};
use crate::report::failure::Failure;
use crate::sys;

impl Unpacking<'_> {
    /// Restores a hard link. It returns false if the link must wait for a later pass.
    pub(super) fn hard_link(&mut self, name: &[u8], original: &[u8]) -> Result<bool> {
        check_name(original).with_context(|| format!("a hard link to {}", shown(original)))?;
        // Whatever else has that name is not what the archive meant.
        let restored = self.names.of_original(original).filter(|restored| {
            self.queue.settle(restored);
            self.queue.restored.contains(restored)
        });
        match restored {
            Some(restored) => self.link_to_restored(name, &restored).map(|()| true),
            None if self.defer(name, original) => Ok(false),
            None => Err(not_restored(&normalized(original))),
        }
    }

    /// Defers a link if its original has been passed over and can be read later, and says whether it did.
    fn defer(&mut self, name: &[u8], original: &[u8]) -> bool {
        let is_left_out = self.names.leaves_out(original);
        let original = normalized(original);
        let can_come = (is_left_out || !self.wanted.covers(&original)) && self.members.can_rewind();
        if can_come {
            self.deferred_links.add(name, &original, self.members.position());
        }
        can_come
    }

    /// Call it after the first pass, which has collected the links of the first round.
    pub(super) fn restore_deferred_links(&mut self) -> Result<()> {
        let mut ended = Ok(());
        loop {
            if !self.deferred_links.is_empty() {
                self.members.rewind();
                let originals = Names(self.deferred_links.originals());
                // With an index, the first pass has seen only the damage at the members that it wanted.
                let reports_gaps = !self.tree.has_met_gap;
                let served =
                    self.each_member(Self::serve_deferred_links, Some(&originals), reports_gaps);
                ended = ended.and(served);
            }
            for (name, original) in self.deferred_links.unserved() {
                self.queue.record(name, Err(not_restored(original)));
            }
            if !self.deferred_links.next_round() {
                return ended;
            }
            self.members.rewind();
            ended = ended.and(self.each_member(Self::collect_deferred_links, None, false));
        }
    }

    /// Defers and cancels links as the first pass has done, but for a later round.
    fn collect_deferred_links(&mut self, member: Member) -> Result<()> {
        let source = normalized(&member.name);
        let is_taken = self.wanted.covers(&source)
            && !self.names.options.excludes(&source, &member.kind)
            && check_name(&member.name).is_ok();
        let name = match member.kind {
            Kind::Folder => self.names.options.stripped(&member.name),
            _ => self.names.of_original(&member.name),
        };
        let Some(name) = name.filter(|_| is_taken) else { return Ok(()) };
        self.deferred_links.cancel(&name);
        if let Kind::HardLink(original) = &member.kind
            && check_name(original).is_ok()
        {
            self.defer(&name, original);
        }
        Ok(())
    }

    fn link_to_restored(&mut self, name: &[u8], original: &[u8]) -> Result<()> {
        let place = self.place(name)?;
        let (above, own_name) = split(original);
        let from =
            self.tree.find(above).with_context(|| format!("a hard link to {}", shown(original)))?;
        place.hard_link(&from, sys::name_from(own_name)?, &self.queue.rules)
    }

    /// The pass in which the first link to a member gets its data.
    fn serve_deferred_links(&mut self, mut member: Member) -> Result<()> {
        if matches!(member.kind, Kind::Folder | Kind::HardLink(_)) {
            return Ok(());
        }
        let names = self.deferred_links.serve(&normalized(&member.name), self.members.position());
        let Some((first, others)) = names.split_first() else { return Ok(()) };
        names.iter().for_each(|name| self.names.shield(name, &mut member));
        self.restore(Member { name: first.clone(), ..member })?;
        if self.members.is_second_reading_next() {
            return Ok(());
        }
        for name in others {
            self.queue.settle(first);
            let outcome = match self.queue.restored.contains(first) {
                true => self.link_to_restored(name, first).map(Ok),
                false => Err(not_restored(first)),
            };
            self.queue.record(name, outcome);
        }
        Ok(())
    }
}

fn not_restored(original: &[u8]) -> anyhow::Error {
    let failure = Failure::new("that member was not restored").hint("unpack the two together");
    anyhow!(failure).context(format!("a hard link to {}", shown(original)))
}
