//! The groups in /etc/group, which each host numbers in its own way. Those of a directory service
//! have the same number on all its hosts, and need no name.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::member::Attributes;

/// The longest name that an archive keeps.
pub(super) const MAX_NAME_LEN: usize = 256;

#[derive(Default)]
struct Groups {
    names: HashMap<u32, Vec<u8>>,
    numbers: HashMap<Vec<u8>, u32>,
}

static GROUPS: LazyLock<Groups> = LazyLock::new(|| {
    let text = cfg!(unix).then(|| std::fs::read("/etc/group").ok()).flatten().unwrap_or_default();
    let mut groups = Groups::default();
    for (name, number) in text.split(|&byte| byte == b'\n').filter_map(parse) {
        groups.names.entry(number).or_insert_with(|| name.to_vec());
        groups.numbers.entry(name.to_vec()).or_insert(number);
    }
    groups
});

fn parse(line: &[u8]) -> Option<(&[u8], u32)> {
    let mut fields = line.split(|&byte| byte == b':');
    let name = fields.next().filter(|name| (1..=MAX_NAME_LEN).contains(&name.len()))?;
    let number = str::from_utf8(fields.nth(1)?).ok()?.parse().ok()?;
    (!name.starts_with(b"#")).then_some((name, number))
}

pub(super) fn name_of(number: u32) -> Option<Vec<u8>> {
    GROUPS.names.get(&number).cloned()
}

/// The number that a member's group has on this host. There is none if this host lacks the group's
/// name, and uses its number for another group.
pub(super) fn local_number(attributes: &Attributes) -> Option<u32> {
    let number = attributes.owner.group;
    let Some(name) = &attributes.group_name else { return Some(number) };
    let is_free = || !GROUPS.names.contains_key(&number);
    GROUPS.numbers.get(name).copied().or_else(|| is_free().then_some(number))
}
