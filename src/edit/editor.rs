//! Runs the user's editor.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result};

use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, cleanup};

/// A shell command, to which the name of the file is added.
pub(super) struct Editor(OsString);

impl Editor {
    pub fn from_environment() -> Result<Self, Failure> {
        let is_set = |command: &OsString| !command.as_encoded_bytes().trim_ascii().is_empty();
        match ["VISUAL", "EDITOR"].into_iter().filter_map(std::env::var_os).find(is_set) {
            Some(command) => Ok(Self(command)),
            None if cfg!(windows) => Ok(Self("notepad".into())),
            None if io::stdin().is_terminal() => Ok(Self("vi".into())),
            None => Err(Failure::new("no editor is set, and there is no terminal for vi")
                .hint("set VISUAL or EDITOR")),
        }
    }

    /// Waits for the editor, which must exit 0. It does not inherit the variables in `hidden`.
    pub fn run<'a>(&self, file: &Path, hidden: impl Iterator<Item = &'a OsStr>) -> Result<()> {
        let mut command = sys::shell_with_file(&self.0, file);
        for variable in hidden {
            command.env_remove(variable);
        }
        let _keys = sys::leave_keys_to_child();
        let mut child = command.spawn().context("the editor cannot be run")?;
        // An editor that outlived this process would fight the shell for the terminal.
        let process = child.id();
        let on_signal = cleanup::atomically(|it| it.on_signal(move || sys::terminate(process)));
        let status = child.wait()?;
        drop(on_signal);
        if status.success() {
            return Ok(());
        }
        let editor = show(&self.0);
        let failure = Failure::new(format!("not changed, because `{editor}` failed ({status})"));
        Err(match status.code() {
            Some(126 | 127) => failure.hint("set VISUAL or EDITOR to an editor that is installed"),
            _ => failure,
        }
        .into())
    }
}
