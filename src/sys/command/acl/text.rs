//! ACLs as text, which is how GNU tar, bsdtar and star store them.

use super::{Acl, Entry, GROUP, MASK, NAMED_GROUP, NAMED_USER, NO_ID, OTHERS, OWNER};
use crate::sys;

/// No more fit in an extended attribute.
const MAX_ENTRIES: usize = 8191;
const RIGHTS: [(u16, char); 3] = [(4, 'r'), (2, 'w'), (1, 'x')];

impl Acl {
    /// GNU tar puts each entry on a line of its own, and the others put commas between them.
    pub fn from_text(text: &[u8]) -> Option<Self> {
        let lines = text.split(|&byte| byte == b'\n');
        let entries = (lines.filter_map(|line| line.split(|&byte| byte == b'#').next()))
            .flat_map(|line| line.split(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
            .filter(|entry| !entry.is_empty());
        if !(1..=MAX_ENTRIES).contains(&entries.clone().count()) {
            return None;
        }
        let mut entries: Vec<_> = entries.map(parse_entry).collect::<Option<_>>()?;
        // Linux takes them in no other order.
        entries.sort_by_key(|entry| (entry.tag, entry.id));
        Some(Self(entries))
    }

    /// Users and groups are given by number, as the owners in an archive are.
    pub fn to_text(&self) -> String {
        let line = |&Entry { tag, rights, id }: &Entry| {
            let whose = match tag {
                OWNER => "user:".into(),
                NAMED_USER => format!("user:{id}"),
                GROUP => "group:".into(),
                NAMED_GROUP => format!("group:{id}"),
                MASK => "mask:".into(),
                _ => "other:".to_owned(),
            };
            let letters = RIGHTS.map(|(bit, letter)| if rights & bit == 0 { '-' } else { letter });
            format!("{whose}:{}\n", String::from_iter(letters))
        };
        self.0.iter().map(line).collect()
    }
}

/// Parses `TAG:NAME:RIGHTS`. After a name, bsdtar and star add its number as a fourth field.
fn parse_entry(text: &[u8]) -> Option<Entry> {
    let text = text.strip_prefix(b"default:").unwrap_or(text);
    let fields: Vec<_> = text.splitn(5, |&byte| byte == b':').collect();
    let (tag, name, letters, number) = match fields[..] {
        [tag @ (b"mask" | b"other"), letters] => (tag, &[][..], letters, &[][..]),
        [tag, name, letters] => (tag, name, letters, name),
        [tag, name, letters, number] => (tag, name, letters, number),
        _ => return None,
    };
    let id = |look_up: fn(&[u8]) -> Option<u32>| {
        let number = str::from_utf8(number).ok().and_then(|digits| digits.parse().ok());
        number.or_else(|| look_up(&unescaped(name))).unwrap_or(NO_ID)
    };
    let (tag, id) = match (tag, name) {
        (b"user", []) => (OWNER, NO_ID),
        (b"user", _) => (NAMED_USER, id(sys::user_number)),
        (b"group", []) => (GROUP, NO_ID),
        (b"group", _) => (NAMED_GROUP, id(sys::group_number)),
        (b"mask", []) => (MASK, NO_ID),
        (b"other", []) => (OTHERS, NO_ID),
        _ => return None,
    };
    let mut letters = letters.iter().map(|&byte| char::from(byte)).filter(|&it| it != '-');
    let rights = letters.try_fold(0, |rights, letter| {
        RIGHTS.iter().find(|right| right.1 == letter).map(|(bit, _)| rights | bit)
    })?;
    Some(Entry { tag, rights, id })
}

/// libacl writes a space in a name as `\040`, and a backslash as `\\` or `\134`.
fn unescaped(mut escaped: &[u8]) -> Vec<u8> {
    let mut name = Vec::new();
    loop {
        let (byte, rest) = match escaped {
            [] => return name,
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', byte @ b'\\', rest @ ..] | [byte, rest @ ..] => (*byte, rest),
        };
        name.push(byte);
        escaped = rest;
    }
}
