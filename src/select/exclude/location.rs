//! A glob that spells a path leaves out what is at that path, however the inputs are spelled:
//! absolute or relative, with `..`, or through a symlink.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::spelling::{OPTIONS, composed, respelled, slashed};

/// What `rest` matches under a folder.
#[derive(Clone, Debug)]
struct Location {
    /// Absolute, and with no symlink in it.
    folder: PathBuf,
    rest: Pattern,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Locations {
    all: Vec<Location>,
    /// The glob's first name, which may instead mean one at the top of an input.
    first_name: String,
    current_folder: PathBuf,
}

impl Locations {
    /// `text` has a slash in it.
    pub fn of(text: &str) -> Self {
        let names: Vec<_> = text.trim_end_matches('/').split('/').collect();
        // The shell leaves the ~ in --exclude=~/private, and in quotes.
        let home = std::env::home_dir().filter(|_| names[0] == "~");
        let path_of = |count: usize| match &home {
            Some(home) if count > 0 => home.join(names[1..count].join("/")),
            _ if count == 0 => PathBuf::from("."),
            _ => PathBuf::from(names[..count].join("/") + "/"),
        };
        let pattern = |names: &[&str]| {
            let names: Vec<_> =
                names.iter().copied().filter(|it| !matches!(*it, "" | ".")).collect();
            Pattern::new(&respelled(&composed(&names.join("/"))).ok()?).ok()
        };
        let first = names.iter().position(|name| !matches!(*name, "" | ".")).unwrap_or(0);
        let last = names.len() - 1;
        let plain = names.iter().take_while(|name| !name.contains(['*', '?', '[', '\\'])).count();
        // A path from $PWD or from tab completion may have wildcards' characters in its real names.
        let exists = |count| path_of(count).components().as_path().symlink_metadata().is_ok();
        let literal = (plain + 1..=names.len()).take_while(|&count| exists(count)).last();

        let mut all = Vec::new();
        // A leading wildcard would match the folders above the inputs, and so perhaps everything.
        for count in [plain].into_iter().chain(literal).filter(|&count| count > first) {
            if count <= last {
                let folder = resolved(&path_of(count));
                all.extend(pattern(&names[count..]).map(|rest| Location { folder, rest }));
                continue;
            }
            all.extend(Location::exactly(&with_resolved_folder(&path_of(count))));
            // Without a slash at its end, the name of a symlink means only the link.
            if text.ends_with('/') {
                all.extend(Location::exactly(&resolved(&path_of(count))));
            }
        }
        Self { all, first_name: names[first].to_owned(), current_folder: resolved(Path::new(".")) }
    }

    pub fn cover(&self, root: &Path, path: &Path, is_folder: bool) -> bool {
        if self.all.is_empty() || path.as_os_str().is_empty() {
            return false;
        }
        // A walk follows no symlink, but a folder that was named or listed may be one.
        let is_given = path == root || root.as_os_str().is_empty();
        let is_covered = self.hold(path) || is_given && is_folder && self.hold(&resolved(path));
        // For the input /var/www, /var/** means its own folder var if it has one, and not all of it.
        let means_the_top = || {
            !root.as_os_str().is_empty()
                && self.first_name != ".."
                && root.join(&self.first_name).exists()
                && self.hold(root)
        };
        is_covered && !means_the_top()
    }

    fn hold(&self, path: &Path) -> bool {
        // A wildcard may stand for a symlink, which only the path as it was typed still shows.
        let spellings = [with_resolved_folder(path), self.current_folder.join(path)];
        self.all.iter().any(|location| spellings.iter().any(|path| location.holds(path)))
    }
}

impl Location {
    fn exactly(path: &Path) -> Option<Self> {
        let name = Pattern::escape(&composed(&path.file_name()?.to_string_lossy()));
        Some(Self { folder: path.parent()?.to_owned(), rest: Pattern::new(&name).ok()? })
    }

    fn holds(&self, path: &Path) -> bool {
        let Ok(rest) = path.strip_prefix(&self.folder).map(slashed) else { return false };
        let leads_out = rest.split('/').any(|name| name == "..");
        !rest.is_empty() && !leads_out && self.rest.matches_with(&composed(&rest), OPTIONS)
    }
}

/// The absolute path with no symlink in it, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let mut above = path.ancestors().map(|it| (it, Path::new(".").join(it).canonicalize()));
    above
        .find_map(|(above, real)| Some(real.ok()?.join(path.strip_prefix(above).ok()?)))
        .map_or_else(|| path.to_owned(), |real| real.components().collect())
}

/// The same, but its last name stays as it is.
fn with_resolved_folder(path: &Path) -> PathBuf {
    thread_local! {
        /// The files of one folder come one after another.
        static LAST: RefCell<Option<(PathBuf, PathBuf)>> = const { RefCell::new(None) };
    }
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return resolved(path) };
    LAST.with_borrow_mut(|last| {
        last.take_if(|(typed, _)| typed != folder);
        last.get_or_insert_with(|| (folder.to_owned(), resolved(folder))).1.join(name)
    })
}
