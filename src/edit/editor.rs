//! Runs the user's editor.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::report::failure::Failure;
use crate::report::names::show;
use crate::sys::{self, cleanup};

/// By default vim writes what is deleted, copied or searched for to a file in the home folder. Its
/// settings may also put swap, undo and backup files there.
const VIM_FORGETS: &str = r#" -i NONE -n -c "silent! set noundofile nobackup nowritebackup""#;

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

    /// `vi` and `editor` are often links to it.
    fn is_vim(&self) -> bool {
        let command = self.0.to_string_lossy();
        let program = command.split_whitespace().next().unwrap_or_default();
        let path = std::env::var_os("PATH").unwrap_or_default();
        let found =
            std::env::split_paths(&path).find_map(|it| it.join(program).canonicalize().ok());
        let stem = found.as_deref().unwrap_or(program.as_ref()).file_stem().unwrap_or_default();
        ["vim", "nvim", "gvim", "mvim"].iter().any(|name| stem == *name)
    }

    /// Waits for the editor, which must exit 0. It does not inherit the variables in `hidden`.
    pub fn run<'a>(&self, file: &Path, hidden: impl Iterator<Item = &'a OsStr>) -> Result<()> {
        let mut words = self.0.clone();
        if self.is_vim() {
            words.push(VIM_FORGETS);
        }
        let mut command = sys::shell_with_file(&words, file);
        for variable in hidden {
            command.env_remove(variable);
        }
        let _keys = sys::leave_keys_to_child();
        // An editor that outlived this process would fight the shell for the terminal.
        // Signals cannot be postponed while it starts, since it would inherit that. So the handler waits.
        let process = Arc::new(Mutex::new(None));
        let (shared, mut starting) = (Arc::clone(&process), process.lock().expect("it is new"));
        let end = move || shared.lock().into_iter().flat_map(|it| *it).for_each(sys::terminate);
        let on_signal = cleanup::atomically(|pending| pending.on_signal(end));
        let mut child = command.spawn().context("the editor cannot be run")?;
        *starting = Some(child.id());
        drop(starting);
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
