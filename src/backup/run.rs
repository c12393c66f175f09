//! One run of `aegisx backup`, from the guards to the last removal.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::catalog::{Catalog, Night};
use super::memory::{Link, Memory};
use super::names::{ArchiveName, ChainName, Tag};
use super::retention::{DAY, Keep, Retention};
use super::{folder, guards};
use crate::archive::{self, Baseline, Counts, NightId, NightPaths, NightPlan, PackedNight};
use crate::convert::{Sealer, Shape};
use crate::fs::leftovers::is_temporary;
use crate::fs::paths::is_stdin;
use crate::fs::staged::Durability;
use crate::keys;
use crate::remote::{self, is_remote};
use crate::report::failure::Failure;
use crate::report::names::{count, show};
use crate::select::{Destination, Selection};
use crate::state::{Fingerprints, Hold, Snapshot};

/// A long chain is slow to restore, and has many files that must all survive.
const MAX_CHAIN_AGE: i64 = 30 * DAY;

pub(crate) struct BackupOptions {
    pub destination: PathBuf,
    /// By default it is that of the host.
    pub name: Option<OsString>,
    pub keep: Option<Keep>,
    pub is_full: bool,
    /// Whether the guards are overridden.
    pub force: bool,
}

/// What a run has stored and removed, or what a dry run would.
pub(crate) struct Summary {
    pub night: Night,
    pub counts: Counts,
    /// The folders of the chains.
    pub removed: Vec<PathBuf>,
}

/// Returns nothing if no night was stored, and why has been reported.
pub(crate) fn backup(
    mut sealer: Sealer,
    selection: &Selection,
    options: &BackupOptions,
) -> Result<Option<Summary>> {
    let (destination, is_dry) = (&options.destination, sealer.rules.is_dry);
    sealer.rules.destination = Destination::Folder(destination.clone());
    if options.keep.is_some() {
        sealer.rules.durability = sealer.rules.durability.max(Durability::SyncedIfPossible);
    }
    let reporter = &sealer.setup.reporter;
    let plan = NightPlan::new(selection, destination, folder::stranger_in(destination), reporter)?;
    let hold = Hold::take(destination, is_dry, reporter)?;
    let _lock = if is_dry { None } else { folder::lock(destination)? };
    let catalog = Catalog::read(destination)?;
    let mut run = Run::start(&catalog, &plan, &hold, &sealer, options)?;
    if catalog.nights.is_empty() && plan.paths().all(|path| path.symlink_metadata().is_err()) {
        // A typo in the very first command should not start a backup.
        selection.check_exists(plan.paths().next().context("there is nothing to back up")?)?;
    }

    let mut retention = Retention {
        keep: options.keep,
        tag: run.chain.tag,
        number: run.name.number,
        companions: &sealer.companions,
        is_dry,
        setup: &sealer.setup,
        removed: Vec::new(),
    };
    // A failure to remove must not cost the night.
    let mut remove_expired = |catalog: &Catalog, tonight| {
        if let Err(error) = retention.apply(catalog, tonight) {
            reporter.error(&error);
            retention.keep = None;
        }
    };
    remove_expired(&catalog, None);
    if !is_dry {
        remove_abandoned(&catalog, run.chain.tag);
    }

    let baseline = Arc::new(run.baseline(options));
    let paths = run.paths(&catalog);
    let packed = match is_dry {
        true => archive::print_changes(&plan, &baseline, destination, reporter).map(Some),
        false => archive::pack_night(&plan, &baseline, &paths, &sealer),
    };
    let Ok(Some(packed)) = packed else {
        if !is_dry && !is_remote(destination) {
            folder::remove_if_empty(&catalog.folder_of(run.chain));
        }
        return packed.map(|_| None);
    };
    let counts = packed.counts;
    run.name.is_complete = counts.is_complete;
    let night = if is_dry {
        remove_expired(&catalog, Some((run.chain, run.name)));
        Night::planned(run.name, run.chain, paths.archive)
    } else {
        hold.remember_destination();
        let catalog = Catalog::read(destination)?;
        let night = run.remember(&catalog, baseline, packed, &hold, &sealer)?;
        remove_expired(&catalog, None);
        night
    };
    if !counts.is_complete {
        let lack = match counts.missing {
            0 => "it has no file".into(),
            missing => format!("it lacks {}", count(missing, "path")),
        };
        let failure = Failure::new(format!("night {} is incomplete: {lack}", night.name.number));
        reporter.error(&anyhow!(failure).context(show(destination)));
    }
    Ok(Some(Summary { night, counts, removed: retention.removed }))
}

/// A run that is killed while it starts a chain may leave a temporary file as large as the whole tree.
fn remove_abandoned(catalog: &Catalog, tag: Tag) {
    for (&chain, files) in catalog.chains.iter().filter(|(chain, _)| chain.tag == tag) {
        if !files.is_empty() && files.iter().all(|file| file.file_name().is_some_and(is_temporary))
        {
            files.iter().for_each(|file| _ = folder::remove(file));
            folder::remove_if_empty(&catalog.folder_of(chain));
        }
    }
}

/// What has been settled about the night before it is packed.
struct Run {
    name: ArchiveName,
    chain: ChainName,
    state: Snapshot,
    memory: Memory,
    /// The hashes of tonight's paths, and of the folders above them.
    paths: [Vec<u64>; 2],
}

impl Run {
    /// Fails, with nothing changed, if a guard refuses the night.
    fn start(
        catalog: &Catalog,
        plan: &NightPlan,
        hold: &Hold,
        sealer: &Sealer,
        options: &BackupOptions,
    ) -> Result<Self> {
        let Sealer { credentials, kdf_cost, rules, setup, .. } = sealer;
        let guard = |verdict: Result<(), Failure>| match options.force {
            true => Ok(()),
            false => verdict.with_context(|| show(&catalog.folder)),
        };
        refuse_as_destination(catalog).with_context(|| show(&catalog.folder))?;
        let tag = tag_for(catalog, options)?;
        guard(guards::refuse_if_vanished(catalog, hold))?;
        guard(guards::refuse_other_name(catalog, tag))?;

        let mut state = hold.load(Some(tag.0)).map_or_else(Snapshot::new, Ok)?;
        let mut memory = Memory::from_words(&state.notes).unwrap_or_default();
        let prints = Fingerprints::new(state.salt, 0);
        let paths = guards::hash_paths(plan, &prints);
        guard(guards::refuse_other_paths(&memory, &paths))?;

        let (last_credentials, last_shape) = (state.credentials, memory.shape);
        // A dry run asks for no passphrase, and so takes it to be last night's.
        let has_credentials = !(rules.is_dry && credentials.need_passphrase());
        if has_credentials {
            state.credentials = credentials.fingerprint(&state.salt, *kdf_cost, setup)?;
        }
        memory.shape = hash_shape(sealer, &prints)?;
        let time = jiff::Timestamp::now().as_second();
        let newest = catalog.nights.last();
        let reason = match newest {
            _ if options.is_full => Some(String::new()),
            None => Some(String::new()),
            _ if memory.chain.is_empty() => Some("this host has no state for the backup".into()),
            _ if state.credentials != last_credentials => {
                Some("the credentials have changed".into())
            }
            _ if memory.shape != last_shape => Some("the flags have changed".into()),
            Some(newest) => match reason_to_end_chain(catalog, newest, time, options.keep) {
                None => memory.flaw_in_chain(catalog, &prints, sealer)?,
                reason => reason,
            },
        };
        // An unbroken chain was made with these very credentials.
        if reason.is_some() && !options.force && has_credentials {
            guards::refuse_other_secret(catalog, sealer)?;
        }

        // A number is not taken again, even if someone has removed its archive.
        let numbers = catalog.nights.iter().chain(&catalog.gone).map(|night| night.name.number);
        let remembered = memory.chain.last().filter(|_| newest.is_some()).map(|link| link.number);
        let number = numbers.chain(remembered).max().unwrap_or(0) + 1;
        let last_chain =
            newest.filter(|it| it.name.number + 1 == number).and_then(|night| night.chain);
        let chain = last_chain
            .filter(|it| reason.is_none() && it.tag == tag)
            .unwrap_or(ChainName { first: number, tag });
        let is_full = chain.first == number;
        if is_full {
            (state.entries, memory.chain) = Default::default();
        }
        if let Some(reason) = reason.filter(|reason| !reason.is_empty()) {
            setup.reporter.note(format_args!("{reason}, so everything is stored anew"));
        }
        let is_compressed = sealer.shape.is_compressed;
        let mut name = ArchiveName { number, time, is_full, is_complete: true, is_compressed };
        // What a killed upload has left may not be replaceable.
        while catalog
            .unfinished
            .iter()
            .any(|it| (it.name.number, it.name.time) == (number, name.time))
        {
            name.time += 1;
        }
        Ok(Self { name, chain, state, memory, paths })
    }

    fn baseline(&mut self, options: &BackupOptions) -> Baseline {
        Baseline {
            night: NightId {
                backup: self.chain.tag.0,
                number: self.name.number,
                time: self.name.time,
            },
            prints: Fingerprints::new(self.state.salt, 0),
            earlier: self.memory.chain.iter().map(|link| (link.number, link.marker)).collect(),
            members: std::mem::take(&mut self.state.entries),
            mount_points: self.memory.mount_points.clone(),
            accepts_lost_disks: options.force,
        }
    }

    fn paths<'a>(&self, catalog: &'a Catalog) -> NightPaths<'a> {
        let path = |name: String| remote::join(&catalog.folder_of(self.chain), &name);
        let if_incomplete = match is_remote(&catalog.folder) {
            true => self.name.mark_of_incomplete(),
            false => ArchiveName { is_complete: false, ..self.name }.to_string(),
        };
        NightPaths {
            destination: &catalog.folder,
            archive: path(self.name.to_string()),
            if_incomplete: path(if_incomplete),
        }
    }

    /// Checks that the night is in `catalog` and is whole, and only then adds it to the state.
    fn remember(
        self,
        catalog: &Catalog,
        baseline: Arc<Baseline>,
        packed: PackedNight,
        hold: &Hold,
        sealer: &Sealer,
    ) -> Result<Night> {
        let Self { name, chain, mut state, mut memory, paths } = self;
        let not_there =
            || format!("{}: the new archive has not arrived whole", show(&catalog.folder));
        let night = catalog
            .nights
            .iter()
            .find(|it| (it.name, it.chain) == (name, Some(chain)))
            .with_context(not_there)?;
        let header = night.header_if_whole(&sealer.setup.reporter)?.with_context(not_there)?;
        memory.chain.push(Link::new(name.number, packed.marker, &header, &baseline.prints));

        state.entries = packed.members;
        state.entries.sort_unstable_by_key(|entry| entry.name);
        let [paths, above_paths] = paths;
        update(&mut memory.paths, paths, name.is_complete);
        update(&mut memory.above_paths, above_paths, name.is_complete);
        update(&mut memory.mount_points, packed.mount_points, name.is_complete);
        // What a bad night lacks is likely to be back, and need not be stored again then.
        if !name.is_complete {
            let absent: Vec<_> = baseline
                .members
                .iter()
                .filter(|it| state.find(it.name).is_none())
                .copied()
                .collect();
            state.merge(absent.into_iter());
        }
        state.notes = memory.to_words();
        hold.save(Some(chain.tag.0), &state);
        Ok(night.clone())
    }
}

/// After a bad night, what the state knew before still counts.
fn update<T: Ord>(known: &mut Vec<T>, tonight: Vec<T>, is_complete: bool) {
    known.retain(|_| !is_complete);
    known.extend(tonight);
    known.sort_unstable();
    known.dedup();
}

fn refuse_as_destination(catalog: &Catalog) -> Result<(), Failure> {
    if is_stdin(&catalog.folder) {
        return Err(Failure::usage("a backup needs a folder")
            .hint("`aegisx pack -o -` writes an archive to stdout"));
    }
    let is_chain =
        |night: &Night| night.chain.is_some_and(|chain| !catalog.chains.contains_key(&chain));
    if catalog.nights.iter().any(is_chain) {
        return Err(
            Failure::usage("is one chain of a backup").hint("--to names the folder above it")
        );
    }
    let is_file = catalog.folder.metadata().is_ok_and(|metadata| !metadata.is_dir());
    if is_file { Err(Failure::new("is not a folder")) } else { Ok(()) }
}

/// The tag that the backup of this name has there already, or else a new one.
fn tag_for(catalog: &Catalog, options: &BackupOptions) -> Result<Tag> {
    let name = options.name.clone().unwrap_or_else(gethostname::gethostname).into_encoded_bytes();
    let of_nights = catalog.nights.iter().filter_map(|night| night.chain);
    let mut tags = catalog.chains.keys().copied().chain(of_nights).map(|chain| chain.tag);
    match tags.rfind(|tag| tag.is_of(&name)) {
        Some(tag) => Ok(tag),
        None => Ok(Tag::new(u32::from_le_bytes(keys::random()?), &name)),
    }
}

fn hash_shape(sealer: &Sealer, prints: &Fingerprints) -> Result<u64> {
    let Shape { cipher, is_nu_chosen, segment_size, is_padded, is_compressed, .. } = sealer.shape;
    let cipher = (format!("{:?}", cipher.family()), is_nu_chosen.then(|| cipher.nu()));
    let signer = sealer.companions.signer.as_ref().map(|signer| signer.signer()).transpose()?;
    let signing = (signer.map(|it| it.fingerprint()), sealer.label.as_ref().map(|it| it.as_str()));
    let parity = sealer.companions.parity_percent;
    Ok(prints.of((cipher, segment_size, is_padded, is_compressed, parity, signing)))
}

/// Why a sound chain, which ends with `newest`, has grown long enough.
fn reason_to_end_chain(
    catalog: &Catalog,
    newest: &Night,
    now: i64,
    keep: Option<Keep>,
) -> Option<String> {
    let mut nights = catalog.before(newest).chain([newest]);
    let full = nights.next().filter(|night| night.name.is_full)?;
    let most = match keep {
        Some(Keep::Seconds(period)) => period.min(MAX_CHAIN_AGE),
        _ => MAX_CHAIN_AGE,
    };
    // If its time is far ahead, the chain would otherwise never grow old.
    if (now - full.name.time).abs() >= most {
        return Some(format!("the chain has lasted {}", count((most / DAY) as u64, "day")));
    }
    let increments: u64 = nights.map(|night| night.size).sum();
    (increments > full.size).then(|| "the increments outweigh their full archive".into())
}
