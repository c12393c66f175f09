//! POSIX access ACLs and modes, as far as a copy must understand them to let nobody new in.

mod text;

const VERSION: [u8; 4] = 2u32.to_le_bytes();
const OWNER: u16 = 0x01;
const NAMED_USER: u16 = 0x02;
const GROUP: u16 = 0x04;
const NAMED_GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;
/// The id of an entry that names nobody, or a name that this host does not know.
const NO_ID: u32 = u32::MAX;

struct Entry {
    tag: u16,
    rights: u16,
    id: u32,
}

pub(crate) struct Acl(Vec<Entry>);

impl Acl {
    /// Parses the form that Linux keeps in an extended attribute.
    pub fn from_xattr(value: &[u8]) -> Option<Self> {
        let (entries, rest) = value.strip_prefix(&VERSION)?.as_chunks::<8>();
        let entry = |&[a, b, c, d, id @ ..]: &[u8; 8]| Entry {
            tag: u16::from_le_bytes([a, b]),
            rights: u16::from_le_bytes([c, d]),
            id: u32::from_le_bytes(id),
        };
        rest.is_empty().then(|| Self(entries.iter().map(entry).collect()))
    }

    pub fn to_xattr(&self) -> Vec<u8> {
        let mut value = VERSION.to_vec();
        for Entry { tag, rights, id } in &self.0 {
            value.extend([tag.to_le_bytes(), rights.to_le_bytes()].as_flattened());
            value.extend(id.to_le_bytes());
        }
        value
    }

    /// Whether it says no more than a mode does.
    pub fn is_minimal(&self) -> bool {
        self.0.iter().map(|entry| entry.tag).eq([OWNER, GROUP, OTHERS])
    }

    /// Whether it was read from text that names a user or a group that this host does not know.
    pub fn has_unknown_name(&self) -> bool {
        self.0.iter().any(|it| matches!(it.tag, NAMED_USER | NAMED_GROUP) && it.id == NO_ID)
    }

    /// `mode` as a file with this ACL shows it, with the mask in the group's bits.
    pub fn mode_with(&self, mode: u32) -> u32 {
        self.mask().map_or(mode, |mask| mode & !0o070 | u32::from(mask & 7) << 3)
    }

    fn mask(&self) -> Option<u16> {
        self.0.iter().find(|entry| entry.tag == MASK).map(|mask| mask.rights)
    }

    /// The rights that every entry with this tag really grants.
    fn least(&self, tag: u16) -> u16 {
        let mask = self.mask().unwrap_or(7);
        let entries = self.0.iter().filter(|entry| entry.tag == tag);
        entries.fold(7, |least, entry| least & entry.rights & mask)
    }

    /// The mode for a file that loses this ACL. While a file has an ACL, the group bits of its mode
    /// are only the ACL's mask: the most that any entry may grant. And a user whom an entry kept
    /// out would now count as a member of the group, or as anyone else.
    pub fn mode_without(&self, mode: u32) -> u32 {
        let has_group = self.0.iter().any(|entry| entry.tag == GROUP);
        let group = if has_group { self.least(GROUP) & self.least(NAMED_USER) } else { 0 };
        let others = self.least(NAMED_USER) & self.least(NAMED_GROUP);
        mode & (0o7700 | u32::from(group << 3 | others))
    }

    /// Adapts the ACL to a file that loses its group, and returns the mode to go with it. The new group
    /// gets nothing, and the members of the old one gain nothing by counting as anyone else.
    pub fn lose_group(&mut self, mode: u32) -> u32 {
        let old_group = self.least(GROUP);
        for entry in &mut self.0 {
            match entry.tag {
                GROUP => entry.rights = 0,
                OTHERS => entry.rights &= old_group,
                _ => {}
            }
        }
        mode & (if self.mask().is_some() { 0o7770 } else { 0o7700 } | u32::from(old_group))
    }
}

/// What is safe of `mode` for a file that has another group than the mode was meant for. The members
/// of the two groups change places with everyone else, so both get only the rights that both had.
pub(crate) fn mode_in_other_group(mode: u32) -> u32 {
    mode & !0o077 | ((mode & mode >> 3 & 0o7) * 0o11)
}
