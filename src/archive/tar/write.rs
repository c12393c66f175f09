//! Writes what stands before a member's data.

use tar::{EntryType, Header};

use super::block::{BLOCK, checksum, padded};
use super::{acl, mark, notes, pax, sparse};
use crate::archive::member::{Kind, Member, split};
use crate::error::Result;
use crate::io::Buffer;

pub(crate) const END: [u8; 2 * BLOCK] = [0; 2 * BLOCK];
/// What the octal fields of a header can hold.
const MAX_ID: u64 = 0o777_7777;
const MAX_NUMBER: u64 = 0o777_7777_7777;

/// Appends the headers of `member` to `output`. They still need their [stamp](super::Marker::stamp).
pub(crate) fn write_headers(member: &Member, output: &mut Buffer) -> Result<()> {
    let Member { name, kind, attributes, len, extents, .. } = member;
    let (mut header, mut records) = (Header::new_ustar(), mark::BLANK.to_vec());
    let map = extents.as_ref().map(|extents| sparse::map_text(extents, *len)).unwrap_or_default();

    let mut name = if name.is_empty() { b".".to_vec() } else { name.clone() };
    name.extend((*kind == Kind::Folder).then_some(b'/'));
    let (entry_type, link, (major, minor)) = match kind {
        Kind::File | Kind::Unknown => (EntryType::Regular, &[][..], (0, 0)),
        Kind::Folder => (EntryType::Directory, &[][..], (0, 0)),
        Kind::Symlink(target) => (EntryType::Symlink, &target[..], (0, 0)),
        Kind::HardLink(target) => (EntryType::Link, &target[..], (0, 0)),
        Kind::Fifo => (EntryType::Fifo, &[][..], (0, 0)),
        &Kind::CharacterDevice(major, minor) => (EntryType::Char, &[][..], (major, minor)),
        &Kind::BlockDevice(major, minor) => (EntryType::Block, &[][..], (major, minor)),
    };
    // A short name that is not UTF-8 stays in the header, where no tar tries to convert it.
    let is_utf8 = |text: &[u8]| str::from_utf8(text).is_ok();
    let needs_record = |text: &[u8]| text.len() > 100 || !text.is_ascii() && is_utf8(text);
    let name_key = if extents.is_some() { "GNU.sparse.name" } else { "path" };
    let texts = [
        (extents.is_some() || needs_record(&name)).then_some((name_key, &name[..])),
        needs_record(link).then_some(("linkpath", link)),
    ];
    if texts.iter().flatten().any(|(_, text)| !is_utf8(text)) {
        pax::push(&mut records, "hdrcharset", "BINARY");
    }
    texts.into_iter().flatten().for_each(|(key, text)| pax::push(&mut records, key, text));
    if extents.is_some() {
        pax::push(&mut records, "GNU.sparse.major", "1");
        pax::push(&mut records, "GNU.sparse.minor", "0");
        pax::push(&mut records, "GNU.sparse.realsize", len.to_string());
        // A tar that knows no holes must not give the map and the data the file's own name.
        name = [b"GNUSparseFile.0/", split(&name).1].concat();
    }

    let mut fitted = |key: &str, number: u64, most: u64| {
        if number > most {
            pax::push(&mut records, key, number.to_string());
        }
        if number > most { 0 } else { number }
    };
    header.set_size(fitted("size", padded(map.len() as u64) + member.stored_len(), MAX_NUMBER));
    header.set_uid(fitted("uid", attributes.owner.user.into(), MAX_ID));
    header.set_gid(fitted("gid", attributes.owner.group.into(), MAX_ID));
    let seconds = attributes.modified.seconds.clamp(0, MAX_NUMBER as i64);
    header.set_mtime(seconds as u64);
    if seconds != attributes.modified.seconds || attributes.modified.nanos > 0 {
        pax::push(&mut records, "mtime", pax::format_time(attributes.modified));
    }
    for (name, value) in &attributes.xattrs {
        pax::push(&mut records, pax::xattr_key(name), value);
    }
    acl::push(&mut records, attributes);
    notes::push(&mut records, member);
    header.set_mode(attributes.mode);
    header.set_entry_type(entry_type);
    let _ = (header.set_device_major(major), header.set_device_minor(minor));
    copy_start(&mut header.as_old_mut().linkname, link);

    let mut extension = Header::new_ustar();
    extension.set_entry_type(EntryType::XHeader);
    extension.set_size(records.len() as u64);
    extension.set_mode(0o600);
    extension.set_uid(0);
    extension.set_gid(0);
    append_header(output, extension, b"PaxHeader")?;
    append_padded(output, &records)?;
    append_header(output, header, &name)?;
    append_padded(output, &map)
}

fn copy_start(field: &mut [u8; 100], text: &[u8]) {
    field.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
}

pub(super) fn append_header(output: &mut Buffer, mut header: Header, name: &[u8]) -> Result<()> {
    copy_start(&mut header.as_old_mut().name, name);
    let sum = format!("{:06o}\0 ", checksum(header.as_bytes(), i32::from));
    header.as_old_mut().cksum.copy_from_slice(sum.as_bytes());
    output.append(header.as_bytes())
}

fn append_padded(output: &mut Buffer, bytes: &[u8]) -> Result<()> {
    output.append(bytes)?;
    output.append(&END[..bytes.len().wrapping_neg() % BLOCK])
}
