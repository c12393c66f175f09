//! A new encrypted file together with the parity and the signature that it is to get.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::commit::FileSet;
use super::orphans::{orphans, remote_orphan, warn_if_redirected};
use super::staging::{DEFAULT_PERCENT, NewCompanion, explain_read_back, is_write_only, name_of};
use crate::companion::{Companion, Companions, Kind, NamedCompanions};
use crate::credentials::signing::FileSigner;
use crate::fs::direct::DirectInput;
use crate::fs::output::{Content, Output, Outputs, StaleFile, Target};
use crate::fs::paths::are_one_name;
use crate::io::SharedStorage;
use crate::parity::Parity;
use crate::payload::Digest;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show;
use crate::signature::MirrorPath;

/// Which companions the new files of a run get.
#[derive(Default)]
pub(crate) struct CompanionOptions {
    pub named: NamedCompanions,
    /// Without it, a file gets parity only if it replaces one that has some.
    pub parity_percent: Option<u8>,
    pub signer: Option<FileSigner>,
    /// Armor can have no parity.
    pub is_armored: bool,
}

/// An output and its companions, which are all opened before the long work. The caller fills
/// `output`, and [`Self::finish`] fills the companions.
pub(crate) struct NewStoredFile<'a> {
    pub output: Output,
    /// What its signature says of its place, if it is part of a mirror or a backup.
    pub mirror_path: Option<MirrorPath>,
    signature: Option<Output>,
    parity: Option<NewParity>,
    orphans: Vec<StaleFile>,
    outputs: &'a Outputs,
    options: &'a CompanionOptions,
    reporter: &'a Reporter,
}

struct NewParity {
    output: Output,
    percent: u8,
    /// If it is not, the new file only inherits it from the one that it replaces.
    is_required: bool,
}

impl<'a> NewStoredFile<'a> {
    /// `size` is that of the input, if it is known, for the progress bar.
    pub fn stage(
        output: Output,
        outputs: &'a Outputs,
        options: &'a CompanionOptions,
        size: Option<u64>,
        reporter: &'a Reporter,
    ) -> Result<Self> {
        let mut new = Self {
            output,
            mirror_path: None,
            signature: None,
            parity: None,
            orphans: Vec::new(),
            outputs,
            options,
            reporter,
        };
        if let Output::Remote(_) = new.output {
            return new.with_remote_companions();
        }
        if options.signer.is_some() {
            new.signature = Some(new.stage_companion(Kind::Signature, &options.named)?);
        }
        new.parity = match options.parity_percent {
            _ if options.is_armored => None,
            Some(percent) => Some(new.stage_parity(percent, &options.named)?),
            None => new.inherit_parity(),
        };
        let is_renewed = |old: &Companion| {
            new.outputs().filter_map(Output::staged).any(|new| are_one_name(&new.path, &old.path))
        };
        warn_if_redirected(&new.output, is_renewed, reporter);
        new.orphans = orphans(&new.output, outputs, is_renewed)?;
        reporter.add_work(new.parity.as_ref().and(size).unwrap_or(0));
        Ok(new)
    }

    /// On a remote, the companions lie beside the file. Parity is made from a local copy of the
    /// ciphertext, and so only on request.
    fn with_remote_companions(mut self) -> Result<Self> {
        let Output::Remote(upload) = &mut self.output else { return Ok(self) };
        let CompanionOptions { parity_percent, signer, .. } = self.options;
        let (is_unique, outputs) = (upload.is_unique(), self.outputs);
        let open = |kind: Kind| {
            let target = Target::Remote { path: kind.beside(&upload.path), is_unique };
            outputs.open(&target, Content::Text).with_context(|| target.name())
        };
        self.signature = signer.as_ref().map(|_| open(Kind::Signature)).transpose()?;
        if let &Some(percent) = parity_percent {
            self.parity =
                Some(NewParity { output: open(Kind::Parity)?, percent, is_required: true });
        }
        let renewed = [self.parity.is_some(), self.signature.is_some()];
        for (kind, is_renewed) in Kind::ALL.into_iter().zip(renewed) {
            if !is_renewed && !is_unique {
                self.orphans.extend(remote_orphan(kind, &upload.path, outputs)?);
            }
        }
        if self.parity.is_some() {
            upload.start_spool()?;
        }
        Ok(self)
    }

    /// Gives the file and its companions another name in the same folder.
    pub fn rename(&mut self, path: &Path) {
        let parity = self.parity.as_mut().map(|it| (&mut it.output, Kind::Parity.beside(path)));
        let signature = self.signature.as_mut().map(|it| (it, Kind::Signature.beside(path)));
        let all = [(&mut self.output, path.to_owned())].into_iter().chain(parity).chain(signature);
        for (output, path) in all {
            if let Output::Staged(staged, _) = output {
                staged.path = path;
            }
        }
    }

    /// The companions and the file itself.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        let parity = self.parity.iter().map(|parity| &parity.output);
        self.signature.iter().chain(parity).chain([&self.output])
    }

    /// For an archive that lacks files, and so goes to another `path`. It gets no signature, and
    /// its parity goes beside it, since that of a whole archive may lie where a flag says.
    pub fn into_incomplete(mut self, path: PathBuf) -> Result<Self> {
        if let Output::Staged(staged, _) = &mut self.output {
            staged.path = path;
        }
        self.signature = None;
        self.orphans.clear();
        if self.output.staged().is_some() && self.parity.take().is_some() {
            let percent = self.options.parity_percent.unwrap_or(DEFAULT_PERCENT);
            self.parity = Some(self.stage_parity(percent, &NamedCompanions::default())?);
        }
        Ok(self)
    }

    /// Fills the companions of the finished output. `digest` is what to sign, if there is a signer.
    pub fn finish(mut self, digest: Option<Digest>, threads: usize) -> Result<FileSet> {
        // Such companions are uploaded straight to their names, and so tell that their file is whole.
        if let Output::Remote(upload) = &mut self.output
            && upload.is_unique()
        {
            upload.publish()?;
        }
        let mut companions = Vec::new();
        if let Some(parity) = self.parity {
            companions.extend(parity.fill(&self.output, threads, self.reporter)?);
        }
        if let (Some(signer), Some(mut signature)) = (&self.options.signer, self.signature) {
            signer.sign(
                digest.context("there is no digest to sign")?,
                self.mirror_path,
                &mut signature,
            )?;
            companions.push(signature);
        }
        Ok(FileSet::encrypted(self.output, companions, self.orphans))
    }

    fn stage_parity(&self, percent: u8, named: &NamedCompanions) -> Result<NewParity> {
        let output = self.stage_companion(Kind::Parity, named)?;
        Ok(NewParity { output, percent, is_required: true })
    }

    /// New parity in the old amount, if the output replaces a file that has parity. Where that
    /// cannot be had, a backup that did not ask for it goes ahead, and the old parity is stale.
    fn inherit_parity(&self) -> Option<NewParity> {
        let replaced = self.output.staged().filter(|_| self.outputs.options().force)?;
        let named = &self.options.named;
        let old = named.of(&replaced.path).own().into_iter().find(|it| it.kind == Kind::Parity)?;
        let parity = self.stage_parity(percent_of(&old.path), named).ok()?;
        Some(NewParity { is_required: false, ..parity })
    }

    fn stage_companion(&self, kind: Kind, named: &NamedCompanions) -> Result<Output> {
        let of = self.output.staged().map(|staged| (staged.path.as_path(), staged.file()));
        let companions = of.map(|(path, _)| named.of(path));
        let path = place_of(kind, companions, named)?;
        let name = || show(&path);
        anyhow::ensure!(
            !self.output.leads_to(&path),
            "{}: a file cannot be its own companion",
            name()
        );
        for other in Kind::ALL.into_iter().filter(|&other| other != kind) {
            let theirs = companions.and_then(|companions| companions.place(other));
            if theirs.is_some_and(|theirs| are_one_name(&theirs, &path)) {
                let message = format!("{} is the place of its {}", name(), other.noun());
                return Err(Failure::usage(message).into());
            }
        }
        let is_named = named.get(kind).is_some();
        NewCompanion { kind, path: &path, is_named, of }.stage(self.outputs)
    }
}

/// Where a new companion goes. An output that is no regular file has no `companions` beside it,
/// and cannot be read back for parity.
fn place_of(
    kind: Kind,
    companions: Option<Companions>,
    named: &NamedCompanions,
) -> Result<PathBuf, Failure> {
    let needs_file = || {
        Failure::usage(format!("a {} needs the output to be a regular file", kind.noun()))
            .ending_run()
    };
    match companions.and_then(|companions| companions.place(kind)) {
        Some(place) => Ok(place),
        None if kind == Kind::Parity => Err(needs_file()),
        None => (named.signature.clone())
            .ok_or_else(|| needs_file().hint("or name its place with --signature")),
    }
}

impl NewParity {
    /// Reads the finished output back, since the groups of blocks depend on its length. Gives
    /// nothing if that is not allowed, and nobody asked for parity.
    fn fill(mut self, of: &Output, threads: usize, reporter: &Reporter) -> Result<Option<Output>> {
        let (written, direct) = match of {
            Output::Remote(upload) => (upload.spool(), None),
            local => (local.file(), local.staged().and_then(|it| it.writer.direct_input())),
        };
        let (file, threads): (&SharedStorage, _) = match &direct {
            // More threads keep the disk busy. But each holds the parity of a group several times over.
            Some(direct) if self.percent <= DEFAULT_PERCENT => {
                (direct, DirectInput::threads(threads))
            }
            Some(direct) => (direct, threads),
            None => (written.context("is no regular file")?, threads),
        };
        match Parity::write(file, self.percent, threads, self.output.sink(), reporter.progress()) {
            Ok(()) => Ok(Some(self.output)),
            Err(error) if is_write_only(&error) && !self.is_required => Ok(None),
            Err(error) => Err(explain_read_back(error).context(name_of(&self.output))),
        }
    }
}

fn percent_of(path: &Path) -> u8 {
    let parity = File::open(path).ok().and_then(|file| Parity::open(file).ok());
    parity.map_or(DEFAULT_PERCENT, |parity| parity.percent())
}
