//! The flags that make and check signatures.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::{Inputs, ParityFile, Speed, Syncing};
use crate::signature::Label;
use crate::stored::TrustOptions;

const SIGNATURE: &str = "Signature";

#[derive(Args)]
#[command(mut_arg("signing_key", |key| key.required(true)))]
pub(crate) struct Sign {
    #[command(flatten)]
    pub inputs: Inputs,

    /// Replace an existing signature
    #[arg(short, long)]
    pub force: bool,

    #[command(flatten)]
    pub sync: Syncing,

    #[command(flatten)]
    pub signing: Signing,

    /// Open a protected key with the passphrase in FILE, not at a prompt [env: AEGISX_KEY_PASSPHRASE]
    #[arg(long, hide_short_help = true, value_name = "FILE", help_heading = SIGNATURE)]
    pub key_passphrase_file: Option<PathBuf>,

    #[command(flatten)]
    pub parity: ParityFile,

    #[command(flatten)]
    pub speed: Speed,
}

#[derive(Args, Default)]
#[command(next_help_heading = SIGNATURE)]
pub(crate) struct Signing {
    /// Sign with this SSH key, into FILE.aegisx.sig
    ///
    /// KEY is an OpenSSH private key, Ed25519 or ECDSA. Given a public key or a token's key instead,
    /// it runs `ssh-keygen -Y sign`, which reaches agents and tokens: once to try the key, and once
    /// for each file.
    #[arg(long, value_name = "KEY")]
    pub signing_key: Option<PathBuf>,

    /// Say in the signature which backup this is, as in web1/etc; anyone can read it
    #[arg(long, value_name = "TEXT", requires = "signing_key", hide_short_help = true)]
    pub label: Option<Label>,

    /// Write the signature to PATH; this is required if the output is a pipe
    #[arg(long, value_name = "PATH", requires = "signing_key", hide_short_help = true)]
    pub signature: Option<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = SIGNATURE)]
pub(crate) struct Trust {
    /// Require a signature by an SSH key in FILE
    ///
    /// FILE holds .pub or allowed-signers lines. No plaintext is released until the whole file has
    /// matched its signature. The exit code is 7 if it does not match, and 4 if the signature is
    /// damaged. You can repeat this flag.
    #[arg(long, value_name = "FILE")]
    pub signer: Vec<PathBuf>,

    /// Require this label on the signature
    #[arg(long, value_name = "TEXT", requires = "signer", hide_short_help = true)]
    pub label: Option<Label>,

    /// Refuse a signature that is older than this, as in 36h or 7d
    #[arg(long, value_name = "AGE", requires = "signer", value_parser = age, hide_short_help = true)]
    pub max_age: Option<Duration>,

    /// Read the signature from PATH instead of FILE.aegisx.sig; - is stdin
    #[arg(long, value_name = "PATH", requires = "signer", hide_short_help = true)]
    pub signature: Option<PathBuf>,
}

impl Trust {
    pub fn options(&self) -> TrustOptions {
        TrustOptions {
            signers: self.signer.clone(),
            label: self.label.clone(),
            max_age: self.max_age,
        }
    }
}

fn age(text: &str) -> Result<Duration, &'static str> {
    // humantime reads M as months, and `90M` would then pass a backup that is seven years old.
    let age = humantime::parse_duration(&text.to_lowercase());
    age.map_err(|_| "expected a time with its unit, as in 90m, 36h, 7d or 2w")
}
