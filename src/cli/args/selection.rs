//! The flags that choose files.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::report::failure;
use crate::report::names::show;
use crate::select::exclude::Glob;
use crate::select::{self, Filter, NameList};

#[derive(Args, Clone, Default)]
pub(crate) struct Selection {
    /// Leave out the files and folders that match GLOB
    ///
    /// A glob matches whole names at the end of a path, as in '*.tmp' or build/cache. With / in
    /// front it matches only at the top of the folder, and with / at the end only folders. * and ?
    /// stay within a name, and ** stands for any number of folders.
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    exclude: Vec<Glob>,

    /// Read globs to exclude from FILE, one on each line
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(globs_in), hide_short_help = true)]
    exclude_from: Vec<Globs>,

    /// Leave out what is in folders that a CACHEDIR.TAG file marks as caches
    #[arg(long, hide_short_help = true)]
    exclude_caches: bool,

    /// Don't enter folders that are on a different file system
    #[arg(long, hide_short_help = true)]
    one_file_system: bool,

    /// Also take the inputs that FILE lists, one on each line; - is stdin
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
        let listed = self.exclude_from.into_iter().flat_map(|file| file.0);
        selection.filter = Filter {
            globs: self.exclude.into_iter().chain(listed).collect(),
            skips_caches: self.exclude_caches,
            stays_on_one_system: self.one_file_system,
        };
        selection.maybe_passphrases = maybe_passphrases();
        selection
    }
}

// The same globs, for the members of an archive. A doc comment would become the commands' help.
#[derive(Args)]
pub(crate) struct Exclusions {
    /// Leave out the members that match GLOB
    ///
    /// A glob matches whole names at the end of a path, as in '*.tmp' or build/cache. With / in
    /// front it matches only at the top of the archive, and with / at the end only folders.
    #[arg(long, value_name = "GLOB", hide_short_help = true)]
    exclude: Vec<Glob>,

    /// Read globs to exclude from FILE, one on each line
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(globs_in), hide_short_help = true)]
    exclude_from: Vec<Globs>,
}

impl Exclusions {
    pub fn into_globs(self) -> Vec<Glob> {
        self.exclude.into_iter().chain(self.exclude_from.into_iter().flat_map(|it| it.0)).collect()
    }
}

/// The arguments that follow a flag which prompts for a passphrase, and takes no value.
fn maybe_passphrases() -> Vec<PathBuf> {
    let prompts = |flag: &str| match flag.strip_prefix("--") {
        Some(long) => long.ends_with("passphrase"),
        None => flag.starts_with('-') && flag.ends_with('p'),
    };
    let arguments: Vec<_> = std::env::args_os().collect();
    let pairs = arguments.windows(2).filter(|pair| pair[0].to_str().is_some_and(prompts));
    pairs.map(|pair| PathBuf::from(&pair[1])).collect()
}

/// The globs of one `--exclude-from` file.
#[derive(Clone)]
struct Globs(Vec<Glob>);

/// As in tar, there are no comments, and spaces at the end of a line don't count.
fn globs_in(path: PathBuf) -> Result<Globs, String> {
    let list = NameList { path, ends_in_nul: false };
    if list.is_stdin() {
        return Err("it takes a file, and not stdin".into());
    }
    let lines = list.read().map_err(|error| failure::cause(&error))?;
    let lines = lines.iter().map(|line| line.to_string_lossy().trim_end().to_owned());
    let parse = |line: String| line.parse().map_err(|why| format!("{}: {why}", show(&line)));
    lines.filter(|line| !line.is_empty()).map(parse).collect::<Result<_, _>>().map(Globs)
}
