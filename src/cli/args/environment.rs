//! The settings that an environment variable can give in place of a flag.

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use super::values::{self, BackendName, CipherName};
use crate::report::failure::Failure;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum IoMode {
    #[default]
    Auto,
    Cached,
    Direct,
}

pub(crate) fn io_from_env() -> Result<Option<IoMode>> {
    from_env("AEGISX_IO", |text| {
        IoMode::from_str(text, true).map_err(|_| "expected auto, cached or direct".into())
    })
}

pub(crate) fn plugin_timeout_from_env() -> Result<Option<Duration>> {
    from_env("AEGISX_PLUGIN_TIMEOUT", values::duration)
}

pub(crate) fn cipher_from_env() -> Result<Option<CipherName>> {
    from_env("AEGISX_CIPHER", values::cipher)
}

pub(crate) fn backend_from_env() -> Result<Option<BackendName>> {
    from_env("AEGISX_BACKEND", |text| {
        BackendName::from_str(text, true)
            .map_err(|_| "expected auto, vaes512, vaes256, aesni, neon or soft".into())
    })
}

/// These are read here and not by clap, so that an empty one is unset and any flag outranks them.
fn from_env<T>(variable: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let value = std::env::var_os(variable).filter(|value| !value.is_empty());
    let parsed = value.map(|value| parse(&value.to_string_lossy())).transpose();
    parsed.map_err(|why| Failure::usage(format!("{variable}: {why}")).into())
}
