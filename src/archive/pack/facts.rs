//! Tells the index what was to be packed, and what had to be left out.

use std::path::Path;

use super::layout::Layout;
use super::log::Remark;
use super::roots::member_name;
use crate::archive::index::{Fact, Omission, PackedFolder};
use crate::select::Filter;

pub(super) fn add_filter(layout: &mut Layout, filter: &Filter) {
    filter.globs.iter().for_each(|glob| layout.add_fact(Fact::Glob(glob.text())));
    if filter.skips_caches {
        layout.add_fact(Fact::SkipsCaches);
    }
    if filter.stays_on_one_system {
        layout.add_fact(Fact::StaysOnOneSystem);
    }
}

pub(super) fn add_named_folder(layout: &mut Layout, path: &Path) {
    let bytes = |path: &Path| path.as_os_str().as_encoded_bytes().to_vec();
    layout.add_fact(Fact::Folder(&PackedFolder {
        name: member_name(path),
        path: bytes(path),
        absolute_path: std::path::absolute(path).map(|it| bytes(&it)).unwrap_or_default(),
    }));
}

pub(super) fn add_omission(layout: &mut Layout, path: &Path, remark: &Remark) {
    let reason = match remark {
        Remark::Unreadable(_) | Remark::LostDisk(_) => Omission::Unreadable,
        Remark::Socket => Omission::Socket,
        Remark::OwnOutput => Omission::OwnFile,
        Remark::NotEntered => Omission::NotEntered,
        _ => return,
    };
    layout.add_fact(Fact::LeftOut { name: &member_name(path), reason });
}
