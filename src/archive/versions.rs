//! What the nights of a backup say of themselves, and of single files.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::index::{Names, NightFacts};
use super::member::{Kind, Member, ReadFault, normalized};
use super::night::NightInChain;
use super::read::{ArchiveOptions, OpenArchive, Opener, tar_in};
use super::reader::Members;
use super::wanted::Wanted;
use crate::io::Buffer;
use crate::report::failure::{self, Failure, FailureKind};
use crate::setup::Setup;
use crate::stored::{ReadOptions, StoredFile};

const PIECE_LEN: u64 = 1 << 20;

/// The id in the marks of a night's archive, and what its index says of the night.
pub(crate) fn facts_of(
    night: &NightInChain,
    file: &StoredFile,
    reading: &ReadOptions,
    setup: &Setup,
) -> Result<(u64, NightFacts)> {
    let no_index = || Failure::of_kind(FailureKind::Damaged, "it has no sound index");
    let mut members = Members::new(tar_in(file, reading, setup)?);
    let (marker, facts) = members.night().ok_or_else(no_index)?;
    night.check(facts)?;
    Ok((marker, facts.ok_or_else(no_index)?.clone()))
}

/// A file as one night has it. For a hard link, that is the file that it leads to.
#[derive(Clone)]
struct Version {
    member: Member,
    /// The night whose archive holds it, and its offset there.
    origin: (u64, u64),
}

/// Shows `visit` each wanted file on each of the `nights` on which it differs from the night before.
/// Each night comes with a label, which is passed on.
pub(crate) fn versions<'a, T: 'a>(
    options: &ArchiveOptions,
    nights: impl Iterator<Item = (&'a T, NightInChain)>,
    setup: &Setup,
    mut visit: impl FnMut(&T, &Member) -> Result<()>,
) -> Result<()> {
    let (opener, reporter) = (Opener::new(options, setup)?, &setup.reporter);
    let (mut before, mut has_any) = (None, false);
    for (label, night) in nights {
        let wanted = Wanted::new(&options.members)?;
        let files =
            match opener.open(&night.job, Some(&night), wanted, |it| files_in(it, &night, setup)) {
                Ok(files) => files,
                Err(error) if failure::ends_run(&error) => return Err(error),
                Err(error) => {
                    reporter.error(&error);
                    continue;
                }
            };
        for (name, new) in &files {
            let is_old = |(last, files): &(NightInChain, BTreeMap<Vec<u8>, Version>)| {
                // A full archive stores every file again, so there only the contents can tell.
                let digests = |old: &Version| {
                    digest(&opener, last, old).ok().zip(digest(&opener, &night, new).ok())
                };
                files.get(name).is_some_and(|old| {
                    look_alike(&old.member, &new.member)
                        && (old.origin == new.origin || digests(old).is_some_and(|(a, b)| a == b))
                })
            };
            if !before.as_ref().is_some_and(is_old) {
                has_any = true;
                visit(label, &Member { name: name.clone(), ..new.member.clone() })?;
            }
        }
        before = Some((night, files));
    }
    anyhow::ensure!(has_any || !reporter.failures().is_empty(), "no night has such a file");
    Ok(())
}

fn look_alike(a: &Member, b: &Member) -> bool {
    (&a.kind, a.len, &a.attributes) == (&b.kind, b.len, &b.attributes)
}

/// The wanted members other than folders, by their normalized names.
fn files_in(
    archive: OpenArchive,
    night: &NightInChain,
    setup: &Setup,
) -> Result<BTreeMap<Vec<u8>, Version>> {
    let OpenArchive { name: archive, mut members, wanted, .. } = archive;
    let mut collect = |wanted: &dyn super::index::Selection| {
        let mut files = BTreeMap::new();
        let on_gap = |gap: anyhow::Error| setup.reporter.error(&gap.context(archive.to_owned()));
        members.rewind();
        while let Some(mut member) =
            members.next_metadata(wanted, on_gap).context(archive.to_owned())?
        {
            let (name, (origin, offset)) = (normalized(&member.name), members.origin());
            let is_sound = !matches!(
                members.conclude(&mut member),
                Some(ReadFault::Lost | ReadFault::Replaced)
            );
            if is_sound && member.kind != Kind::Folder && wanted.wants(&name) {
                let origin = (if origin == 0 { night.number } else { origin }, offset);
                files.insert(name, Version { member, origin });
            }
        }
        anyhow::Ok(files)
    };
    let mut files = collect(&wanted)?;
    let target = |it: &Version| match &it.member.kind {
        Kind::HardLink(target) => Some(normalized(target)),
        _ => None,
    };
    let mut targets: Vec<_> = files.values().filter_map(target).collect();
    if !targets.is_empty() {
        targets.sort_unstable();
        let originals = collect(&Names(targets))?;
        for link in files.values_mut() {
            target(link).and_then(|name| originals.get(&name)).inspect(|&it| link.clone_from(it));
        }
    }
    Ok(files)
}

/// A hash of the data and the extended attributes of a version.
fn digest(opener: &Opener, night: &NightInChain, version: &Version) -> Result<blake3::Hash> {
    let name = normalized(&version.member.name);
    opener.open(
        &night.job,
        Some(night),
        Wanted::new(&[])?,
        |OpenArchive { mut members, .. }| {
            let (wanted, mut found) = (Names(vec![name.clone()]), None);
            while let Some(member) = members.next(&wanted, drop)? {
                if normalized(&member.name) != name {
                    continue;
                }
                let (mut hasher, mut piece) = (blake3::Hasher::new(), Buffer::default());
                hasher.update(
                    format!("{:?}", (&member.extents, &member.attributes.xattrs)).as_bytes(),
                );
                let len = member.stored_len();
                for done in (0..len).step_by(PIECE_LEN as usize) {
                    piece.clear();
                    members.read(&mut piece, (len - done).min(PIECE_LEN) as usize)?;
                    hasher.update(&piece);
                }
                found = Some(hasher.finalize());
            }
            found.context("it cannot be read")
        },
    )
}
