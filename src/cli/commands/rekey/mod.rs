//! `aegisx rekey`

mod grouping;
mod report;
mod words;

use anyhow::Result;

use self::report::RekeyReport;
use crate::cli::args::{Rekey, RekeyMode};
use crate::companion::NamedCompanions;
use crate::credentials::RecipientOptions;
use crate::rekey::{self, Mode, RekeyOptions, SigningOptions};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::select::{Plan, Selection};

pub(super) fn run(args: Rekey, reporter: &Reporter) -> Result<()> {
    let selection = args.inputs.into_selection();
    let removals = args.removals.options();
    let options = RekeyOptions {
        mode: mode(&args.mode, &removals),
        old: args.secrets.options_to_open()?,
        new: args.new.options(),
        cost: args.kdf.cost(),
        removals,
        names: args.reporting.names(),
        signing: args.signing_key.map(|key| SigningOptions { trust: args.trust.options(), key }),
        companions: NamedCompanions {
            parity: args.parity.parity_file,
            signature: args.trust.signature,
        },
        force: args.force,
        preserve: args.preserve,
        dry_run: args.reporting.dry_run,
    };
    check_usage(&options, &selection)?;
    let setup = args.speed.setup(options.old.kdf_limit, reporter)?;
    let plan = Plan::to_read(&selection, reporter)?;

    let mut report = RekeyReport::new(&options, args.reporting.json, reporter);
    let ended = rekey::run(&plan, &options, &setup, &mut report);
    report.finish(ended)
}

fn mode(flags: &RekeyMode, removals: &RecipientOptions) -> Mode {
    match *flags {
        RekeyMode { add: true, .. } => Mode::Add,
        RekeyMode { only: true, .. } => Mode::Only,
        RekeyMode { remove_slot: Some(id), .. } => Mode::RemoveSlot(id),
        RekeyMode { repair: true, .. } => Mode::Repair,
        RekeyMode { reencrypt: true, .. } => Mode::Reencrypt,
        _ if removals.keys.is_empty() && removals.files.is_empty() => Mode::Replace,
        _ => Mode::RemoveRecipients,
    }
}

fn check_usage(options: &RekeyOptions, selection: &Selection) -> Result<(), Failure> {
    if selection.reads_stdin() {
        return Err(Failure::usage("rekey changes files, so it cannot read stdin"));
    }
    if options.signing.is_some() && options.mode != Mode::Reencrypt {
        return Err(Failure::usage("--signing-key needs --reencrypt")
            .hint("any other rekey leaves the signature valid"));
    }
    if matches!(options.mode, Mode::RemoveSlot(_)) && selection.may_be_many() {
        return Err(Failure::usage(
            "--remove-slot takes one file, since the slots of each have ids of their own",
        )
        .hint("--remove-recipient takes many"));
    }
    Ok(())
}
