//! `aegisx pack`: it chooses the trees and names the archive, and `encrypt` does the rest.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::encrypt;
use crate::archive::pack::roots::{Root, refuse_clashes};
use crate::archive::pack::{OwnFiles, Trees};
use crate::archive::pack::{Packed, Packer};
use crate::cli::args::{Destination, Pack, PackOutput, Selection};
use crate::companion::NamedCompanions;
use crate::companion::is_written_by_aegisx as is_replaceable;
use crate::convert::{Sealing, Written, blame};
use crate::fs::identity::{FileMap, Identity};
use crate::fs::incomplete;
use crate::fs::output::{Output, Target};
use crate::fs::paths::{folder_of, is_stdin};
use crate::fs::stamp::Stamp;
use crate::io::Source;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::select::Plan;
use crate::select::plan::Job;
use crate::stored::NewStoredFile;
use crate::sys::{self, FileId, Metadata};
use crate::zstd::Compressor;

pub(super) struct Packing {
    pub trees: Trees,
    /// For the list of names.
    pub has_read_stdin: bool,
    target: Target,
}

impl Packing {
    pub fn job(&self) -> Job {
        let name = match &self.trees.roots[..] {
            [root] => show(&root.path),
            roots => count(roots.len() as u64, "path"),
        };
        let mut job = Job::unnamed(name, &Destination::default());
        job.target = self.target.clone();
        if let [root] = &self.trees.roots[..] {
            job.stamp = root.metadata().ok().as_ref().and_then(Stamp::of);
        }
        job
    }
}

pub(super) fn run(args: Pack, reporter: &Reporter) -> Result<()> {
    let Pack { paths, selection, one_file_system, sealing, output, .. } = args;
    if paths.iter().any(|path| is_stdin(path)) {
        return Err(Failure::usage("pack takes folders and files, and stdin is neither")
            .hint("`aegisx encrypt` takes a pipe, and --files-from - a list of names")
            .into());
    }
    let sole = paths.first().filter(|_| paths.len() == 1 && selection.files_from.is_none());
    if sealing.copying.preserve && sole.is_none() {
        return Err(Failure::usage("--preserve takes the time and the mode of one path").into());
    }
    let target = match target(sole, &output) {
        Err(_) if sealing.copying.dry_run => Target::Stdout { asked: true },
        target => target?,
    };
    let roots = roots(&paths, sole.is_some(), &selection, &target, reporter)?;
    let first = roots.first().context("there is nothing to pack")?;
    if roots.iter().all(|root| root.metadata().is_err()) {
        // This also keeps a passphrase that was typed after -p out of the message.
        Job::check_named(&first.path)?;
    }
    let trees = Trees {
        roots: roots.into(),
        excludes: selection.excludes().0.to_vec(),
        stays_on_one_system: one_file_system,
    };
    let packing = Packing { trees, has_read_stdin: selection.list_is_stdin(), target };
    if sealing.copying.dry_run {
        return rehearse(&packing, reporter);
    }
    let PackOutput { output, output_dir, force, zstd, sync } = output;
    let destination = Destination { output, output_dir, force, rm: false, zstd, sync };
    let sealer = encrypt::sealer(sealing, &destination, packing.has_read_stdin, reporter)?;
    let plan = Plan::single(packing.job());
    let sealing = sealer.begin(&plan);
    sealing.conversion.run(|job, threads| write(&sealing, job, &packing.trees, threads))
}

fn write(sealing: &Sealing, job: &Job, trees: &Trees, threads: usize) -> Result<Written> {
    let sealer = sealing.sealer;
    let mut new = sealing.stage(job, None)?;
    let file = sealer.new_file(threads)?;
    let own_files = own_files(&sealer.companions.named, new.outputs());
    let mut tar = Packer::new(trees, own_files, threads, &sealer.setup.reporter)?;
    let replaces_data = new.output.replaces_data();
    let mut sink = new.output.holding_end(false);
    let digest = match sealer.shape.is_compressed {
        true => {
            sealer.seal(file, Source::reader(Compressor::new(&mut tar, threads)), &mut sink, drop)
        }
        false => sealer.seal(file, Source::reader(&mut tar), &mut sink, drop),
    };
    let digest = digest.map_err(|error| blame(job, error))?;
    let Packed { files, missing, changed } = tar.finish();
    if files == 0 {
        let outcome = if replaces_data { "the old archive stays" } else { "no archive was made" };
        return Err(Failure::new(format!("found no file to pack, so {outcome}"))
            .hint("is its disk mounted, and does --exclude leave anything?")
            .into());
    }
    if missing > 0 {
        sink.withhold().map_err(|error| blame(job, error))?;
        return keep_incomplete(new, missing, threads).with_context(|| job.target.name());
    }
    sink.release().map_err(|error| blame(job, error))?;
    let mut written = Written::new(None, new.finish(digest, threads)?);
    if changed > 0 {
        let (name, files) = (job.target.name(), count(changed, "file"));
        written.verdict = Err(anyhow::anyhow!("{name}: written, but {files} kept changing"));
    }
    Ok(written)
}

/// An archive that lacks files gets a name that says so, and no signature.
fn keep_incomplete(new: NewStoredFile, missing: u64, threads: usize) -> Result<Written> {
    let lack = format!("{} could not be read", count(missing, "file"));
    let Some(staged) = new.output.staged() else {
        return Err(Failure::new(format!("{lack}, so the archive is left unfinished"))
            .hint("`aegisx decrypt --salvage` gets all that it holds")
            .into());
    };
    let path = incomplete::free_name(&staged.path);
    let verdict = Failure::new(format!(
        "{lack}, so the archive is incomplete, and is kept as {}",
        show(&path)
    ))
    .hint("to do without a path, leave it out with --exclude");
    let set = new.into_incomplete(path)?.finish(None, threads)?;
    Ok(Written { input: None, set, verdict: Err(verdict.into()) })
}

fn target(sole: Option<&PathBuf>, flags: &PackOutput) -> Result<Target> {
    if let Some(path) = &flags.output {
        return Ok(Target::from_flag(path));
    }
    let needs_name =
        |why: &str| Failure::usage(why).hint("name the archive with -o; -o - is stdout");
    let path = sole.ok_or_else(|| needs_name("several paths give the archive no name"))?;
    // The archive of `.` or `..` goes in the current folder.
    let stem = match path.file_name() {
        Some(name) => path.with_file_name(name),
        None => (path.canonicalize().with_context(|| show(path))?.file_name())
            .ok_or_else(|| needs_name("that folder has no name to give the archive"))?
            .into(),
    };
    let stem =
        flags.output_dir.as_ref().zip(stem.file_name()).map_or(stem.clone(), |it| it.0.join(it.1));
    let extension = if flags.zstd { "tar.zst.aegisx" } else { "tar.aegisx" };
    Ok(Target::Derived(stem.with_added_extension(extension)))
}

fn roots(
    paths: &[PathBuf],
    is_sole: bool,
    selection: &Selection,
    target: &Target,
    reporter: &Reporter,
) -> Result<Vec<Root>> {
    let (mut roots, excludes) = (Vec::new(), selection.excludes());
    let is_folder = |root: &Root| root.metadata().is_ok_and(|it| it.is_dir());
    for path in paths {
        let root = Root { path: path.clone(), follows: is_sole };
        if !is_folder(&root) && path.is_dir() {
            let name = show(path);
            reporter.warn(format_args!(
                "{name}: a symlink, and packed as one\nhint: {name}/ would pack the folder that it leads to"
            ));
        }
        // With one folder, the globs can only be meant for what is in it.
        let is_folder = is_folder(&root);
        if (!is_folder || paths.len() > 1) && excludes.cover(path, path, is_folder) {
            let message = format!("{}: excluded", show(path));
            if is_folder { reporter.warn(message) } else { reporter.note(message) }
        } else {
            roots.push(root);
        }
    }
    let named = roots.len();
    let listed = selection.listed()?.into_iter().map(|path| Root { path, follows: false });
    roots.extend(listed.filter(|root| !excludes.cover_listed(&root.path, is_folder(root))));
    if let Target::Named(path) = target {
        spare_output(path, &mut roots, named).with_context(|| show(path))?;
    }

    refuse_clashes(&roots)?;
    Ok(roots)
}

/// The output must not be among the roots, of which the first few were `named` as arguments. But a
/// list may well have last night's archive, which is left out.
fn spare_output(path: &Path, roots: &mut Vec<Root>, named: usize) -> Result<()> {
    let Some(output) = sys::metadata(path).ok().filter(Metadata::is_file) else { return Ok(()) };
    let mut by_name = FileMap::default();
    by_name.insert(&Identity::at(path, &output), ());
    let is_output = |root: &Root| {
        by_name.get_by_name(&root.path).is_some()
            || root.metadata().is_ok_and(|it| FileId::of(&it) == FileId::of(&output))
    };
    match roots.iter().position(is_output) {
        None => {}
        Some(first) if first >= named && is_replaceable(path, &output)? => {
            roots.retain(|root| !is_output(root))
        }
        Some(_) => {
            let failure = Failure::new("the output is the same file as an input");
            return Err(failure
                .hint("choose another output, or leave it out with --exclude")
                .into());
        }
    }
    Ok(())
}

fn rehearse(packing: &Packing, reporter: &Reporter) -> Result<()> {
    let mut own_files = OwnFiles::default();
    if let Target::Named(path) | Target::Derived(path) = &packing.target {
        add_forerunners(&mut own_files, &NamedCompanions::default(), path);
    }
    let mut has_content = false;
    for name in packing.trees.names(own_files) {
        match name {
            Ok((name, is_content)) => {
                has_content |= is_content;
                reporter.print(name + "\n")?;
            }
            Err(error) => reporter.error(&error),
        }
    }
    anyhow::ensure!(has_content, "found no file to pack");
    Ok(())
}

/// What the archive must not hold: the files that this run writes, and their forerunners.
pub(super) fn own_files<'a>(
    named: &NamedCompanions,
    outputs: impl Iterator<Item = &'a Output>,
) -> OwnFiles {
    let mut files = OwnFiles::default();
    for output in outputs {
        files.written.extend(sys::metadata_of(output.file()).ok().and_then(|it| FileId::of(&it)));
        output
            .staged()
            .into_iter()
            .for_each(|staged| add_forerunners(&mut files, named, &staged.path));
    }
    files
}

/// What aegisx has written at `path`, the incomplete archives beside it, and their companions. Any
/// other file there is packed before it is replaced.
fn add_forerunners(files: &mut OwnFiles, named: &NamedCompanions, path: &Path) {
    let companions = named.of(path).own().into_iter().map(|companion| companion.path);
    let beside = std::fs::read_dir(folder_of(path)).into_iter().flatten().flatten();
    let incomplete = (beside.map(|entry| path.with_file_name(entry.file_name())))
        .filter(|other| incomplete::is_name_for(path, other))
        .flat_map(|other| [other.with_added_extension("parity"), other]);
    for path in companions.chain([path.to_owned()]).chain(incomplete) {
        if let Ok(metadata) = sys::metadata(&path)
            && is_replaceable(&path, &metadata).unwrap_or(false)
        {
            files.replaced.insert(&Identity::at(&path, &metadata), ());
        }
    }
}
