//! `aegisx verify`

use std::io::{self, IsTerminal};

use anyhow::Result;
use humantime::format_rfc3339_seconds;
use serde::Serialize;

use crate::backup;
use crate::cli::args::Verify;
use crate::cli::exit::exit_code;
use crate::cli::terminal::console::json_line;
use crate::companion::NamedCompanions;
use crate::parity::Scrub;
use crate::report::Reporter;
use crate::report::failure::{self, Failure, FailureKind};
use crate::select::Job;
use crate::signature::Claim;
use crate::stored::damage::{describe_ignored, describe_loss};
use crate::stored::{self, Depth, Findings, StoredFiles, VerifyOptions, describe_claim};

/// Someone at a terminal should not have to look at the exit code. With `--json` or `--signer`,
/// they get a line for each file anyway.
pub(super) fn run(args: Verify, reporter: &Reporter) -> Result<()> {
    let confirms = io::stderr().is_terminal() && !args.json && args.trust.signer.is_empty();
    check(args, reporter)?;
    if confirms && reporter.failures().is_empty() {
        reporter.note("all checks passed");
    }
    Ok(())
}

fn check(args: Verify, reporter: &Reporter) -> Result<()> {
    let Verify { inputs, quick, no_key, parity, json, secrets, trust, speed } = args;
    let setup = speed.setup(secrets.kdf_limit, reporter)?;
    let credentials =
        if no_key { secrets.options(Default::default())? } else { secrets.options_to_open()? };
    if no_key && credentials.gives_a_secret() {
        return Err(Failure::usage("--no-key cannot be used with a credential").into());
    }
    let named = NamedCompanions { parity: parity.parity_file, signature: trust.signature.clone() };
    let options = VerifyOptions {
        files: StoredFiles { selection: inputs.into_selection(), named },
        credentials,
        trust: trust.options(),
        depth: match (no_key, quick) {
            (true, _) => Depth::Companions,
            (_, true) => Depth::Ends,
            _ => Depth::Whole,
        },
    };
    let requires_signer = !trust.signer.is_empty();
    let describe = |job: &Job, result: &Result<()>, findings: &Findings| {
        tell_details(job, result.is_ok(), findings, reporter);
        match json {
            true => json_line(&JsonReport::new(job, result, findings, requires_signer)),
            false => text_report(job, findings),
        }
    };
    if let Some(backups) = backup::catalogs(&options.files.selection)? {
        return backup::verify(&backups, options, &setup, describe);
    }
    let is_recursive = options.files.selection.is_recursive;
    let checked = stored::verify(options, &setup, describe)?;
    if is_recursive { backup::report_broken_chains(&checked, reporter) } else { Ok(()) }
}

fn tell_details(job: &Job, has_passed: bool, findings: &Findings, reporter: &Reporter) {
    // Cron mails whatever a job prints, so off a terminal the signer is named only with `--verbose`.
    if let Some(claim) = &findings.claim
        && (io::stderr().is_terminal() || reporter.is_verbose())
    {
        reporter.note(format_args!("{}: {}", job.name, describe_claim(claim)));
    }
    if has_passed {
        reporter.detail(format_args!("{}: ok", job.name));
    }
    for ignored in &findings.ignored {
        reporter.detail(format_args!("{}: {}", job.name, describe_ignored(ignored)));
    }
}

fn text_report(job: &Job, findings: &Findings) -> String {
    let line = |loss| format!("{}: damaged: {}\n", job.name, describe_loss(loss));
    findings.lost.iter().map(line).collect()
}

#[derive(Serialize)]
struct JsonReport {
    file: String,
    ok: bool,
    /// What the command would exit with for this file alone.
    exit_code: u8,
    error: Option<String>,
    damaged: Vec<JsonDamage>,
    repairable: Option<bool>,
    /// Left out unless all of the parity was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    parity: Option<JsonParity>,
    /// Left out without `--signer`, and null unless the file has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<Option<JsonSignature>>,
}

#[derive(Serialize)]
struct JsonDamage {
    offset: u64,
    length: Option<u64>,
}

#[derive(Serialize)]
struct JsonParity {
    worst_group_damaged: usize,
    worst_group_parity: usize,
    unchecked_bytes: u64,
    needs_renewal: bool,
}

#[derive(Serialize)]
struct JsonSignature {
    signer: Option<String>,
    fingerprint: String,
    key_type: String,
    time: String,
    label: Option<String>,
}

impl JsonReport {
    fn new(job: &Job, result: &Result<()>, findings: &Findings, requires_signer: bool) -> Self {
        let (error, losses) = (result.as_ref().err(), findings.lost.iter());
        Self {
            file: job.json_name(),
            ok: result.is_ok(),
            exit_code: error.map_or(0, |error| exit_code(FailureKind::of(error))),
            error: error.map(failure::message),
            damaged: losses
                .map(|loss| JsonDamage { offset: loss.offset, length: loss.len })
                .collect(),
            repairable: findings.repairable,
            parity: findings.scrub.as_ref().map(JsonParity::new),
            signature: requires_signer.then(|| findings.claim.as_ref().map(JsonSignature::new)),
        }
    }
}

impl JsonParity {
    fn new(scrub: &Scrub) -> Self {
        Self {
            worst_group_damaged: scrub.margin.damaged,
            worst_group_parity: scrub.margin.parity,
            unchecked_bytes: scrub.unchecked_len,
            needs_renewal: scrub.parity_needs_renewal,
        }
    }
}

impl JsonSignature {
    fn new(Claim { signer, statement, .. }: &Claim) -> Self {
        Self {
            signer: signer.name().map(str::to_owned),
            fingerprint: signer.fingerprint(),
            key_type: signer.key_type(),
            time: format_rfc3339_seconds(statement.time()).to_string(),
            label: statement.label().map(|label| label.as_str().to_owned()),
        }
    }
}
