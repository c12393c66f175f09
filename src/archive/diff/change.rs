//! The ways in which a tree can differ from an archive.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    /// It is only in the tree.
    Added,
    /// It is only in the archive.
    Removed,
    Changed(Aspects),
}

/// What can differ between a member and the file of its name.
#[derive(Clone, Copy)]
pub(super) enum Aspect {
    Type,
    Size,
    Contents,
    Target,
    HardLink,
    Mode,
    Owner,
    Time,
    Xattrs,
}

/// In the order of [`Aspect`].
const WORDS: [&str; 9] =
    ["type", "size", "contents", "target", "hard_link", "mode", "owner", "mtime", "xattrs"];

/// A set of aspects.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Aspects(u16);

impl Aspects {
    pub(super) fn of(aspect: Aspect) -> Self {
        Self(1 << aspect as u16)
    }

    pub(super) fn add_if(&mut self, aspect: Aspect, differs: bool) {
        self.0 |= u16::from(differs) << aspect as u16;
    }

    pub(super) fn has(self, aspect: Aspect) -> bool {
        self.0 & Self::of(aspect).0 != 0
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn words(self) -> Vec<&'static str> {
        (0..).zip(WORDS).filter(|(bit, _)| self.0 >> bit & 1 == 1).map(|(_, word)| word).collect()
    }
}
