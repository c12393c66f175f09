//! The flags that choose files.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::fs::paths::is_stdin;
use crate::select::exclude::{Excludes, Glob};
use crate::select::{self, NameList};

#[derive(Args, Clone, Default)]
pub(crate) struct Selection {
    /// Leave out the files and folders that match GLOB; repeats
    ///
    /// A glob matches whole names at the end of a path, as in '*.tmp' or build/cache. With / in
    /// front it matches only at the top of the folder, and with / at the end only folders. * and ?
    /// stay within a name, and ** stands for any number of folders.
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    exclude: Vec<Glob>,

    /// Also take the inputs that FILE lists, one a line; - is stdin
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub files_from: Option<PathBuf>,

    /// The names in that list end in NUL, as from find -print0
    #[arg(long, requires = "files_from", hide_short_help = true)]
    null: bool,
}

impl Selection {
    pub fn with_names(self, names: Vec<PathBuf>) -> select::Selection {
        let list = self.files_from.map(|path| NameList { path, ends_in_nul: self.null });
        let mut selection = select::Selection::new(names, list);
        selection.globs = self.exclude;
        selection.maybe_passphrases = maybe_passphrases();
        selection
    }

    pub fn excludes(&self) -> Excludes<'_> {
        Excludes(&self.exclude)
    }

    /// Reads the list. With no `--files-from` it is empty.
    pub fn listed(&self) -> Result<Vec<PathBuf>> {
        self.clone().with_names(Vec::new()).listed()
    }

    pub fn list_is_stdin(&self) -> bool {
        self.files_from.as_deref().is_some_and(is_stdin)
    }
}

/// The arguments that follow a flag which prompts for a passphrase, and takes no value.
pub(crate) fn maybe_passphrases() -> Vec<PathBuf> {
    let prompts = |flag: &str| match flag.strip_prefix("--") {
        Some(long) => long.ends_with("passphrase"),
        None => flag.starts_with('-') && flag.ends_with('p'),
    };
    let arguments: Vec<_> = std::env::args_os().collect();
    let pairs = arguments.windows(2).filter(|pair| pair[0].to_str().is_some_and(prompts));
    pairs.map(|pair| PathBuf::from(&pair[1])).collect()
}
