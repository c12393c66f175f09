//! POSIX access ACLs and modes, as far as a copy must understand them to let nobody new in.

const VERSION: [u8; 4] = 2u32.to_le_bytes();
const NAMED_USER: u16 = 0x02;
const GROUP: u16 = 0x04;
const NAMED_GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;

struct Entry {
    tag: u16,
    rights: u16,
    id: [u8; 4],
}

pub(crate) struct Acl(Vec<Entry>);

impl Acl {
    /// Parses the form that Linux keeps in an extended attribute.
    pub fn from_xattr(value: &[u8]) -> Option<Self> {
        let (entries, rest) = value.strip_prefix(&VERSION)?.as_chunks::<8>();
        let entry = |&[a, b, c, d, id @ ..]: &[u8; 8]| Entry {
            tag: u16::from_le_bytes([a, b]),
            rights: u16::from_le_bytes([c, d]),
            id,
        };
        rest.is_empty().then(|| Self(entries.iter().map(entry).collect()))
    }

    /// Parses the text that `tar --acls` stores. It keeps the rights, but not whose they are.
    pub fn from_text(text: &[u8]) -> Self {
        let entry = |line: &[u8]| {
            let mut fields = line.trim_ascii().split(|&byte| byte == b':');
            let tag = match (fields.next()?, fields.next()?) {
                (b"user", [_, ..]) => NAMED_USER,
                (b"group", []) => GROUP,
                (b"group", _) => NAMED_GROUP,
                (b"mask", _) => MASK,
                _ => return None,
            };
            let letters = fields.next()?.iter().zip([4, 2, 1]);
            let rights = letters.filter(|(letter, _)| **letter != b'-').map(|(_, bit)| bit).sum();
            Some(Entry { tag, rights, id: [0; 4] })
        };
        Self(text.split(|byte| b",\n".contains(byte)).filter_map(entry).collect())
    }

    pub fn to_xattr(&self) -> Vec<u8> {
        let mut value = VERSION.to_vec();
        for Entry { tag, rights, id } in &self.0 {
            value.extend(tag.to_le_bytes().into_iter().chain(rights.to_le_bytes()).chain(*id));
        }
        value
    }

    /// The rights that every entry with this tag really grants.
    fn least(&self, tag: u16) -> u16 {
        let mask = self.0.iter().find(|entry| entry.tag == MASK).map_or(7, |mask| mask.rights);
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
        let has_mask = self.0.iter().any(|entry| entry.tag == MASK);
        mode & (if has_mask { 0o7770 } else { 0o7700 } | u32::from(old_group))
    }
}

/// What is safe of `mode` for a file that has another group than the mode was meant for. The members
/// of the two groups change places with everyone else, so both get only the rights that both had.
pub(crate) fn mode_in_other_group(mode: u32) -> u32 {
    mode & !0o077 | ((mode & mode >> 3 & 0o7) * 0o11)
}
