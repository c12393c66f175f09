//! `unpack -O`: writes the contents of the wanted files to stdout, one after the other.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};

use super::index::Names;
use super::member::{KEPT_CHANGING, Kind, Member, ReadFault, WAS_UNREADABLE, normalized, shown};
use super::read::OpenArchive;
use super::reader::Members;
use super::unpack::NameOptions;
use super::wanted::Wanted;
use crate::fs::output::{Content, Output, OutputOptions, Outputs, Target};
use crate::io::Buffer;
use crate::report::Reporter;
use crate::report::failure::{self, Failure};
use crate::sys;

/// A file of up to this length is written only once it is known to be whole.
const PIECE_LEN: usize = 1 << 20;
/// The most memory that the names of the waiting hard links may take.
const MAX_LINKS_WEIGHT: usize = 32 << 20;

pub(super) fn write_to_stdout(
    archive: OpenArchive,
    names: &NameOptions,
    reporter: &Reporter,
) -> Result<()> {
    let OpenArchive { name: archive, members, mut wanted, own_files, .. } = archive;
    let mut outputs = Outputs::new(OutputOptions::default(), reporter);
    outputs.protect(&own_files, "the archive, a companion or a credential");
    let output =
        outputs.open(&Target::Stdout { asked: false }, Content::Secret).context("stdout")?;
    let piece = Buffer::default();
    let mut run = Writing { archive, members, output, piece, reporter, has_met_file: false };
    let ended = run.write_wanted(&mut wanted, names).and_then(|links| run.write_originals(links));
    match ended {
        Err(error) if failure::is_closed_pipe(&error) => return Err(error),
        Err(error) => reporter.error(&error),
        Ok(()) => wanted.report_missing(reporter),
    }
    let has_result = run.has_met_file || !reporter.failures().is_empty();
    ensure!(has_result, "{archive}: -O writes only regular files, and none was selected");
    run.output.file().map_or(Ok(()), sys::check_close).context("stdout")
}

/// For each member that is wanted only by way of a hard link: the position of that link.
type Links = BTreeMap<Vec<u8>, u64>;

struct Writing<'a> {
    archive: &'a str,
    members: Members<'a>,
    output: Output,
    piece: Buffer,
    reporter: &'a Reporter,
    has_met_file: bool,
}

impl Writing<'_> {
    fn write_wanted(&mut self, wanted: &mut Wanted, names: &NameOptions) -> Result<Links> {
        let is_left_out = |name: &[u8], kind: &Kind| {
            names.excludes(&normalized(name), kind) || names.stripped(name).is_none()
        };
        let (mut links, mut weight) = (Links::new(), 0);
        let on_gap =
            |gap: anyhow::Error| self.reporter.error(&gap.context(self.archive.to_owned()));
        let archive = self.archive;
        while let Some(member) = self.members.next(wanted, on_gap).context(archive.to_owned())? {
            if !wanted.takes(&normalized(&member.name)) || is_left_out(&member.name, &member.kind) {
                continue;
            }
            match &member.kind {
                Kind::File => self.write(member)?,
                // As in tar, the contents of a file come once, however many of its names are wanted.
                Kind::HardLink(original)
                    if !wanted.covers(&normalized(original))
                        || is_left_out(original, &Kind::File) =>
                {
                    weight += original.len() + 64;
                    if self.members.can_rewind() && weight <= MAX_LINKS_WEIGHT {
                        links.entry(normalized(original)).or_insert(self.members.position());
                    } else {
                        self.reporter
                            .member_error(&not_written(original).context(shown(&member.name)));
                    }
                }
                Kind::Unknown => {
                    let refusal = anyhow!("refused: it is of an unknown type");
                    self.reporter.member_error(&refusal.context(shown(&member.name)));
                }
                _ => {}
            }
        }
        Ok(links)
    }

    /// The second pass, for the data of hard links whose first names were passed over.
    fn write_originals(&mut self, mut links: Links) -> Result<()> {
        if links.is_empty() {
            return Ok(());
        }
        let (originals, archive) = (Names(links.keys().cloned().collect()), self.archive);
        self.members.rewind();
        let reporter = self.reporter;
        let on_gap = |gap: anyhow::Error| reporter.error(&gap.context(archive.to_owned()));
        while let Some(member) =
            self.members.next(&originals, on_gap).context(archive.to_owned())?
        {
            let name = normalized(&member.name);
            if links.get(&name).is_some_and(|&link| link > self.members.position()) {
                if member.kind == Kind::File {
                    self.write(member)?;
                }
                if !self.members.is_second_reading_next() {
                    links.remove(&name);
                }
            }
        }
        links.keys().for_each(|original| self.reporter.member_error(&not_written(original)));
        Ok(())
    }

    /// An error ends the run, since the next file would pass for the rest of this one.
    fn write(&mut self, mut member: Member) -> Result<()> {
        self.has_met_file = true;
        if self.members.is_second_reading_next() {
            return Ok(());
        }
        let (name, len) = (shown(&member.name), member.len);
        // The last piece waits in the buffer, until the archive has told whether the file is sound.
        let (mut written, mut has_piece_at) = (0, None);
        self.piece.clear();
        for extent in member.stored_extents() {
            for offset in extent.clone().step_by(PIECE_LEN) {
                if let Some(start) = has_piece_at.replace(offset) {
                    self.put_piece(start, &mut written)?;
                }
                let piece_len = (extent.end - offset).min(PIECE_LEN as u64) as usize;
                let read = self.members.read(&mut self.piece, piece_len);
                read.with_context(|| {
                    format!("{}: {name} is lost, and the output ends here", self.archive)
                })?;
            }
        }
        let start = has_piece_at.unwrap_or(0);
        match self.members.conclude(&mut member) {
            Some(ReadFault::Replaced) if written == 0 => return Ok(()),
            Some(ReadFault::Lost) if written == 0 => {
                self.reporter.member_error(&anyhow!(WAS_UNREADABLE).context(name));
                return Ok(());
            }
            Some(ReadFault::Replaced | ReadFault::Lost) => return Err(taken_back(name)),
            _ if written > member.len => return Err(taken_back(name)),
            _ if member.len < len => {
                let kept = member.len.saturating_sub(start).min(self.piece.len() as u64);
                self.piece.truncate(kept as usize);
            }
            _ => {}
        }
        self.put_piece(start.min(member.len), &mut written)?;
        self.put_piece(member.len, &mut written)?;
        if member.kept_changing {
            self.reporter.member_error(&anyhow!("written, but {KEPT_CHANGING}").context(name));
        }
        Ok(())
    }

    /// Writes the hole from `written` to `start`, and then the piece.
    fn put_piece(&mut self, start: u64, written: &mut u64) -> Result<()> {
        let sink = self.output.sink();
        let hole = if start > *written { sink.put_zeros(start - *written) } else { Ok(()) };
        let result = hole.and_then(|()| sink.put(&[&self.piece]));
        *written = start + self.piece.len() as u64;
        self.piece.clear();
        result.map_err(|error| match self.output.explain(error.into()) {
            binary if binary.is::<Failure>() => {
                Failure::of(binary).hint("redirect it, or pipe it into another program").into()
            }
            error => error.context("stdout"),
        })
    }
}

fn not_written(original: &[u8]) -> anyhow::Error {
    let failure = Failure::new("that member was not written").hint("ask for it by that name");
    anyhow!(failure).context(format!("a hard link to {}", shown(original)))
}

fn taken_back(name: String) -> anyhow::Error {
    let failure = Failure::new("it changed or failed while it was packed, so the output is wrong")
        .hint("unpack it into a folder");
    anyhow!(failure).context(name)
}
