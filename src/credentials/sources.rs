//! Secrets that come from the environment, or from the output of a command.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::process::Stdio;

use anyhow::{Context, Result};
use zeroize::Zeroizing;

use crate::report::failure::Failure;
use crate::sys;

/// Returns the name by which messages may call `variable`, and its value.
pub(super) fn from_env(variable: &OsStr) -> Result<(String, Zeroizing<Vec<u8>>)> {
    // Anything unlike a variable's name may be the secret itself, passed by mistake.
    let is_name = |name: &&str| {
        name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
            && name.parse::<crate::keys::SecretKey>().is_err()
    };
    let name =
        variable.to_str().filter(is_name).unwrap_or("the variable that was named").to_owned();
    let Some(value) = std::env::var_os(variable) else {
        return Err(Failure::new(format!("{name} is not set"))
            .hint("give the name of the variable, without a $")
            .into());
    };
    Ok((name, Zeroizing::new(value.into_encoded_bytes())))
}

/// Runs the shell command `command`, which must succeed, and parses its output with `read`.
pub(super) fn from_command<T>(
    command: &OsStr,
    read: impl FnOnce(&mut dyn Read) -> crate::error::Result<T>,
) -> Result<T> {
    let mut child = sys::shell(command).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let pipe = child.stdout.take().context("the command has no output")?;
    let mut output = EndTracker { pipe, has_ended: false };
    let secret = read(&mut output);
    let was_cut_off = !output.has_ended && secret.is_err();
    // The pipe closes here, which ends a command that would write for ever.
    drop(output);
    let status = child.wait()?;
    if !status.success() && !was_cut_off {
        return Err(Failure::new(format!("the command failed ({status})")).into());
    }
    Ok(secret?)
}

/// Notes whether a pipe was read to its end.
struct EndTracker<R> {
    pipe: R,
    has_ended: bool,
}

impl<R: Read> Read for EndTracker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipe.read(buffer)?;
        self.has_ended |= count == 0;
        Ok(count)
    }
}
