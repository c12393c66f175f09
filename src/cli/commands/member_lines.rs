//! How `list` shows a member, with `-v` and in JSON.

use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use crate::archive::member::{Kind, Member};
use crate::report::names::show_bytes;
use crate::sys::Time;

/// The letter that `tar -tv` shows, the word in JSON, and where a link leads.
fn describe(kind: &Kind) -> (char, &'static str, Option<&[u8]>) {
    match kind {
        Kind::File => ('-', "file", None),
        Kind::Folder => ('d', "folder", None),
        Kind::Symlink(target) => ('l', "symlink", Some(target)),
        Kind::HardLink(target) => ('h', "hard_link", Some(target)),
        Kind::Fifo => ('p', "fifo", None),
        Kind::CharacterDevice(..) => ('c', "device", None),
        Kind::BlockDevice(..) => ('b', "device", None),
        Kind::Unknown => ('?', "unknown", None),
    }
}

pub(super) fn long_line(Member { name, kind, attributes, len, .. }: &Member) -> String {
    let (letter, _, target) = describe(kind);
    let mut rights: Vec<char> = "rwxrwxrwx".chars().collect();
    for (bit, right) in (0..9).rev().zip(&mut rights) {
        *right = if attributes.mode >> bit & 1 == 1 { *right } else { '-' };
    }
    for (bit, place, special) in [(0o4000, 2, 's'), (0o2000, 5, 's'), (0o1000, 8, 't')] {
        if attributes.mode & bit != 0 {
            rights[place] =
                if rights[place] == 'x' { special } else { special.to_ascii_uppercase() };
        }
    }
    let owner = format!("{}/{}", attributes.owner.user, attributes.owner.group);
    let arrow = if letter == 'h' { "link to" } else { "->" };
    let link = target.map(|target| format!(" {arrow} {}", show_bytes(target))).unwrap_or_default();
    let (rights, time) = (String::from_iter(rights), date(attributes.modified));
    format!("{letter}{rights} {owner:9} {len:12} {time} {}{link}\n", show_bytes(name))
}

/// In UTC, or in seconds if that would be before 1970 or after 9999.
fn date(Time { seconds, .. }: Time) -> String {
    match seconds {
        0..253_402_300_800 => {
            let time = UNIX_EPOCH + Duration::from_secs(seconds as u64);
            humantime::format_rfc3339_seconds(time).to_string()
        }
        _ => format!("{:>20}", format!("@{seconds}")),
    }
}

#[derive(Serialize)]
pub(super) struct JsonMember {
    name: String,
    /// The exact bytes, if they are not UTF-8.
    name_base64: Option<String>,
    r#type: &'static str,
    size: u64,
    mode: String,
    uid: u32,
    gid: u32,
    mtime: i64,
    mtime_nanos: u32,
    target: Option<String>,
    target_base64: Option<String>,
}

impl JsonMember {
    pub fn of(Member { name, kind, attributes, len, .. }: &Member) -> Self {
        let (_, r#type, target) = describe(kind);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let exact =
            |bytes: &[u8]| str::from_utf8(bytes).is_err().then(|| BASE64_STANDARD.encode(bytes));
        Self {
            name: text(name),
            name_base64: exact(name),
            r#type,
            size: *len,
            mode: format!("{:04o}", attributes.mode),
            uid: attributes.owner.user,
            gid: attributes.owner.group,
            mtime: attributes.modified.seconds,
            mtime_nanos: attributes.modified.nanos,
            target: target.map(text),
            target_base64: target.and_then(exact),
        }
    }
}
