//! Decides what `pack` takes, and where the archive goes.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::roots::{Root, Trees, refuse_clashes};
use crate::companion::is_written_by_aegisx;
use crate::fs::identity::{FileMap, Identity, ids_collide};
use crate::fs::output::Target;
use crate::fs::paths::{folder_of, is_stdin};
use crate::fs::stamp::Preserved;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::select::{Job, Selection};
use crate::sys::{self, FileId, Metadata};

pub(crate) struct PackOptions {
    pub selection: Selection,
    /// Where the selection's list of names is read from, if it has one.
    pub list: Option<PathBuf>,
    /// The archive, where `-` is stdout. By default it is named after the sole path.
    pub output: Option<PathBuf>,
    /// The folder for an archive that has its default name.
    pub output_folder: Option<PathBuf>,
    pub is_compressed: bool,
    /// Whether the archive gets the time and the mode of the sole path.
    pub preserves: bool,
    /// A dry run needs no name for the archive.
    pub is_dry: bool,
}

/// The one path to pack, if no other is named or listed.
fn sole_path(selection: &Selection) -> Option<&Path> {
    match selection.names() {
        [path] if !selection.has_list() => Some(path),
        _ => None,
    }
}

pub(crate) struct PackPlan {
    pub(super) trees: Trees,
    pub(super) target: Target,
    /// Whether a pipe has given an empty list of names. That is all that shows of a command that
    /// failed at its start.
    pub(super) has_empty_pipe: bool,
}

impl PackPlan {
    pub fn new(options: &PackOptions, reporter: &Reporter) -> Result<Self> {
        let selection = &options.selection;
        refuse_stdin(selection)?;
        if options.preserves && sole_path(selection).is_none() {
            return Err(Failure::usage("--preserve takes the time and the mode of one path").into());
        }
        let target = match target(options) {
            Err(_) if options.is_dry => Target::Stdout { asked: true },
            target => target?,
        };

        let mut roots = named_roots(selection, |_| false, reporter);
        let (named_count, listed) = (roots.len(), selection.listed()?);
        let has_empty_pipe = listed.is_empty() && options.list.as_deref().is_some_and(is_pipe);
        roots.extend(listed_roots(selection, listed));
        if let Target::Named(path) = &target {
            leave_out_output(path, &mut roots, named_count).with_context(|| show(path))?;
        }
        refuse_clashes(&roots)?;

        let first = roots.first().context("there is nothing to pack")?;
        if roots.iter().all(|root| root.metadata().is_err()) {
            // This also keeps a passphrase that was typed after -p out of the message.
            selection.check_exists(&first.path)?;
        }
        let trees =
            Trees { roots: roots.into(), filter: selection.filter.clone(), destination: None };
        Ok(Self { trees, target, has_empty_pipe })
    }

    /// The whole archive is one job, with no input file of its own.
    pub(super) fn job(&self) -> Job {
        let (name, stamp) = match &self.trees.roots[..] {
            [root] => (show(&root.path), root.metadata().ok().as_ref().and_then(Preserved::of)),
            roots => (count(roots.len() as u64, "path"), None),
        };
        let mut job = Job::without_file(name, self.target.clone());
        job.stamp = stamp;
        job
    }
}

/// What a night of a backup is to hold. Unlike a [`PackPlan`], it may have no path that exists.
pub(crate) struct NightPlan {
    pub(super) trees: Trees,
    /// Something in the backup's folder that is no part of the backup.
    pub(super) stranger: Option<OsString>,
}

impl NightPlan {
    pub fn new(
        selection: &Selection,
        destination: &Path,
        stranger: Option<OsString>,
        reporter: &Reporter,
    ) -> Result<Self> {
        refuse_stdin(selection)?;
        // This keeps a passphrase that was typed after -p out of the messages.
        let maybe_passphrases =
            selection.names().iter().filter(|it| selection.maybe_passphrases.contains(it));
        maybe_passphrases.into_iter().try_for_each(|path| selection.check_exists(path))?;
        let destination = destination.canonicalize().ok();
        let mut last_folder = None;
        let mut is_in_destination = |root: &Root| {
            let Some(destination) = &destination else { return false };
            // A list has many files in a row from each folder.
            let folder = if root.is_folder() { &root.path } else { folder_of(&root.path) };
            last_folder.take_if(|(last, _): &mut (PathBuf, bool)| last != folder);
            let is_within = || folder.canonicalize().is_ok_and(|it| it.starts_with(destination));
            last_folder.get_or_insert_with(|| (folder.to_owned(), is_within())).1
        };
        let mut roots = named_roots(selection, |path| leads_elsewhere(path, selection), reporter);
        if let Some(root) = roots.iter().find(|root| is_in_destination(root)) {
            let failure =
                Failure::usage("it lies in the folder of the backup, which is never packed")
                    .hint("give --to a folder of its own");
            return Err(failure).context(show(&root.path));
        }
        roots.extend(
            listed_roots(selection, selection.listed()?).filter(|it| !is_in_destination(it)),
        );
        refuse_clashes(&roots)?;
        let trees =
            Trees { roots: roots.into(), filter: selection.filter.clone(), destination: None };
        Ok(Self { trees, stranger })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.trees.roots.iter().map(|root| root.path.as_path())
    }
}

fn target(options: &PackOptions) -> Result<Target> {
    if let Some(path) = &options.output {
        return Ok(Target::from_flag(path));
    }
    let needs_name =
        |why: &str| Failure::usage(why).hint("name the archive with -o; -o - is stdout");
    let path = sole_path(&options.selection)
        .ok_or_else(|| needs_name("several paths give the archive no name"))?;
    // The archive of `.` or `..` goes in the current folder.
    let mut stem = match path.file_name() {
        Some(name) => path.with_file_name(name),
        None => (path.canonicalize().with_context(|| show(path))?.file_name())
            .ok_or_else(|| needs_name("that folder has no name to give the archive"))?
            .into(),
    };
    if let Some((folder, name)) = options.output_folder.as_ref().zip(stem.file_name()) {
        stem = folder.join(name);
    }
    let extension = if options.is_compressed { "tar.zst.aegisx" } else { "tar.aegisx" };
    Ok(Target::Derived(stem.with_added_extension(extension)))
}

/// The paths that were given as arguments, less those that are excluded. A symlink is followed if it
/// is the only path, or if `is_followed` says so.
fn named_roots(
    selection: &Selection,
    is_followed: impl Fn(&Path) -> bool,
    reporter: &Reporter,
) -> Vec<Root> {
    let (paths, excludes) = (selection.names(), selection.excludes());
    let named: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
    // The shell's wildcards also lead into excluded folders. But a path that is named besides a
    // folder above it can only be meant as an exception to the globs.
    let is_in_excluded_folder = |path: &Path, is_folder| {
        let named_above = path.ancestors().skip(1).find(|above| named.contains(above));
        excludes.cover_listed(path, is_folder)
            && named_above.is_none_or(|above| excludes.cover_listed(above, true))
    };
    let mut roots = Vec::new();
    for path in paths {
        let root = Root {
            path: path.clone(),
            follows: sole_path(selection).is_some() || is_followed(path),
        };
        let (name, is_folder) = (show(path), root.is_folder());
        if !is_folder && path.is_dir() {
            reporter.warn(format_args!(
                "{name}: a symlink, and packed as one\nhint: {name}/ would pack the folder that it leads to"
            ));
        }
        // With one folder, the globs can only be meant for what is in it.
        let is_excluded = (!is_folder || paths.len() > 1)
            && (excludes.cover(path, path, is_folder) || is_in_excluded_folder(path, is_folder));
        match (is_excluded, is_folder) {
            (false, _) => roots.push(root),
            (true, true) => reporter.warn(format_args!("{name}: excluded")),
            (true, false) => reporter.note(format_args!("{name}: excluded")),
        }
    }
    roots
}

/// Whether `path` is a symlink to a folder that none of the other paths holds. A backup follows such
/// a link, or else adding a second path to `backup data` would leave all of `data` out.
fn leads_elsewhere(path: &Path, selection: &Selection) -> bool {
    let folder = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
    folder.is_some_and(|folder| {
        let mut others = selection.names().iter().filter(|other| !other.is_symlink());
        folder.is_dir()
            && !others.any(|other| other.canonicalize().is_ok_and(|it| folder.starts_with(it)))
    })
}

fn listed_roots(selection: &Selection, listed: Vec<PathBuf>) -> impl Iterator<Item = Root> {
    let is_wanted = |root: &Root| !selection.excludes().cover_listed(&root.path, root.is_folder());
    listed.into_iter().map(|path| Root { path, follows: false }).filter(is_wanted)
}

fn refuse_stdin(selection: &Selection) -> Result<(), Failure> {
    match selection.reads_stdin() {
        true => Err(Failure::usage("pack takes folders and files, and stdin is neither")
            .hint("`aegisx encrypt` takes a pipe, and --files-from - a list of names")),
        false => Ok(()),
    }
}

fn is_pipe(list: &Path) -> bool {
    let metadata = match is_stdin(list) {
        true => sys::stdin().and_then(|stdin| sys::metadata_of(&stdin)),
        false => sys::metadata(list),
    };
    !metadata.is_ok_and(|metadata| metadata.is_file())
}

/// Refuses an output that is one of the roots, of which the first `named_count` were arguments. But
/// a list may well have last night's archive, which is left out.
fn leave_out_output(path: &Path, roots: &mut Vec<Root>, named_count: usize) -> Result<()> {
    let Some(output) = sys::metadata(path).ok().filter(Metadata::is_file) else { return Ok(()) };
    let mut by_name = FileMap::default();
    by_name.insert(&Identity::at(path, &output), ());
    let is_output = |root: &Root| {
        by_name.get_by_name(&root.path).is_some()
            || root.metadata().is_ok_and(|it| FileId::of(&it) == FileId::of(&output))
                && !ids_collide(path, &root.path)
    };
    match roots.iter().position(is_output) {
        None => {}
        Some(first) if first >= named_count && is_written_by_aegisx(path, &output)? => {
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
