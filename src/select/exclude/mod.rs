//! `--exclude`: globs by rsync's rules, which may also start with the folder's name, as in tar.

mod location;
mod spelling;

use std::path::Path;
use std::str::FromStr;

use glob::Pattern;

use self::location::Locations;
pub(crate) use self::spelling::composed;
use self::spelling::{OPTIONS, respelled, slashed};

#[derive(Clone, Debug)]
pub(crate) struct Glob {
    /// As it was typed.
    text: String,
    pattern: Pattern,
    start: Start,
    only_folders: bool,
    /// Whether it may spell a whole path as that was typed, and if so, an absolute one.
    spells_absolute: Option<bool>,
    locations: Locations,
}

/// Where in a path a match may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    /// It has no slash.
    LastName,
    AnyName,
    /// It starts with `/` or `./`.
    Top,
}

impl FromStr for Glob {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = if cfg!(windows) { text.replace('\\', "/") } else { text.to_owned() };
        let names: Vec<_> = text.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        let start = match names.len() {
            0 => return Err("it names nothing"),
            _ if text.starts_with('/') || text.starts_with("./") => Start::Top,
            1 => Start::LastName,
            _ => Start::AnyName,
        };
        let pattern = respelled(&composed(&names.join("/")))?;
        let pattern = Pattern::new(&pattern).map_err(|_| match pattern.contains('[') {
            true => "a [ needs its ], and ** must stand alone between slashes",
            false => "** must stand alone between slashes, as in a/**/b",
        })?;
        // A leading wildcard would match the folders above, and so perhaps everything.
        let spells_absolute =
            (!names[0].contains(['*', '?', '['])).then(|| Path::new(&text).has_root());
        let locations =
            if start == Start::LastName { Locations::default() } else { Locations::of(&text) };
        let only_folders = text.ends_with('/');
        Ok(Self { text, pattern, start, only_folders, spells_absolute, locations })
    }
}

impl Glob {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it matches the member of an archive that has this normalized name, or a folder above
    /// that. The top is the archive's, and the file system plays no part.
    pub fn covers_member(&self, name: &[u8], is_folder: bool) -> bool {
        let name = String::from_utf8_lossy(name);
        let name = composed(&name);
        let matches = |text: &str| self.pattern.matches_with(text, OPTIONS);
        let covers = |path: &str| {
            let mut starts = path.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
            match self.start {
                Start::Top => matches(path),
                Start::LastName => starts.next().is_some_and(|at| matches(&path[at..])),
                // A leading ** tries every start by itself.
                Start::AnyName if self.pattern.as_str().starts_with("**") => matches(path),
                Start::AnyName => starts.any(|at| matches(&path[at..])),
            }
        };
        let mut folders = name.match_indices('/').map(|(at, _)| &name[..at]);
        !name.is_empty() && (is_folder || !self.only_folders) && covers(&name)
            || folders.any(covers)
    }

    fn covers(&self, root: &Path, path: &Path, is_folder: bool) -> bool {
        (is_folder || !self.only_folders)
            && (self.covers_by_spelling(root, path) || self.locations.cover(root, path, is_folder))
    }

    fn covers_by_spelling(&self, root: &Path, path: &Path) -> bool {
        let matches = |text: &str| self.pattern.matches_with(&composed(text), OPTIONS);
        let is_typed = || {
            self.spells_absolute == Some(path.has_root()) && path != root && matches(&slashed(path))
        };
        let Some(name) = path.file_name() else { return false };
        match self.start {
            Start::LastName => matches(&name.to_string_lossy()),
            Start::AnyName => {
                let above = root.file_name().and(root.parent()).unwrap_or(root);
                let text = slashed(path.strip_prefix(above).unwrap_or(path));
                let mut tails = text.match_indices('/').map(|(at, _)| &text[at + 1..]);
                matches(&text) || tails.any(matches) || is_typed()
            }
            Start::Top => {
                let inner = path.strip_prefix(root).ok().filter(|_| path != root);
                inner.is_some_and(|inner| matches(&slashed(inner))) || is_typed()
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Excludes<'a>(pub &'a [Glob]);

impl Excludes<'_> {
    /// Whether `path`, which is the folder `root` or lies in it, is left out. So is all that is in
    /// such a folder, which the caller sees to.
    pub fn cover(self, root: &Path, path: &Path, is_folder: bool) -> bool {
        self.0.iter().any(|glob| glob.covers(root, path, is_folder))
    }

    /// The same with no look at the file system.
    pub fn cover_by_spelling(self, root: &Path, path: &Path, is_folder: bool) -> bool {
        self.0
            .iter()
            .any(|glob| (is_folder || !glob.only_folders) && glob.covers_by_spelling(root, path))
    }

    /// Whether a glob with a slash names a folder above an argument. A bare name does not count
    /// there: `--exclude tmp` is not meant to drop all of /tmp/photos.
    pub fn cover_folder_above(self, argument: &Path) -> bool {
        let paths = || self.0.iter().filter(|glob| glob.start != Start::LastName);
        let is_covered = |folder| paths().any(|glob| glob.covers(Path::new(""), folder, true));
        argument.ancestors().skip(1).any(is_covered)
    }

    /// The same for a name in a list, whose folders no walk has passed through.
    pub fn cover_listed(self, path: &Path, is_folder: bool) -> bool {
        let mut paths = path.ancestors().enumerate();
        paths.any(|(up, path)| self.cover(Path::new(""), path, is_folder || up > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(glob: &str, root: &str, path: &str) -> bool {
        let globs = [glob.parse().unwrap()];
        Excludes(&globs).cover(Path::new(root), Path::new(path), path.ends_with('/'))
    }

    #[test]
    fn globs_match_whole_names_from_the_end() {
        for (glob, path, expected) in [
            ("*.tmp", "top/a/b.tmp", true),
            ("*.tmp", "top/.tmp", true),
            ("*.tmp", "top/b.tmp.keep", false),
            ("cache", "top/a/cache/", true),
            ("cache", "top/a/my-cache", false),
            ("cache/", "top/cache/", true),
            ("cache/", "top/cache", false),
            ("a/b", "top/x/a/b", true),
            ("a/b", "top/xa/b", false),
            ("top/a", "top/a", true),
            ("a/*.o", "top/a/b/c.o", false),
            ("a/**/*.o", "top/a/b/c.o", true),
            ("a/**/*.o", "top/a/c.o", true),
            ("**/b", "top/a/b", true),
            ("/a", "top/a", true),
            ("/a", "top/b/a", false),
            ("/top", "top/", false),
            ("./top", "top/", true),
            ("./a", "top/a", true),
            ("./top/a", "top/a", true),
            ("caf?", "top/cafe\u{301}", true),
            ("caf\u{e9}", "top/cafe\u{301}", true),
            ("[^a-c]", "top/d", true),
            ("[!a-c]", "top/b", false),
            ("[]]", "top/]", true),
            ("{a,b}", "top/a", false),
            ("{a,b}", "top/{a,b}", true),
        ] {
            assert_eq!(covers(glob, "top", path), expected, "{glob} on {path}");
        }
        assert!(covers("/home/me/a", "/home/me", "/home/me/a"));
        assert!(covers("in/top/a", "in/top", "in/top/a") && covers("top/a", "/top", "/top/a"));
        for above in ["tmp/**", "**/tmp/**", "*/*/a"] {
            assert!(!covers(above, "/tmp/top", "/tmp/top/a"), "{above}");
        }
        assert!(!covers(".*", ".", "./") && !covers("*", "..", "../"));
        #[cfg(unix)]
        assert!(covers(r"\[a\]\*", "top", "top/[a]*") && !covers(r"a\*", "top", "top/ab"));
    }

    #[test]
    fn a_listed_name_goes_with_its_folder() {
        let globs = ["cache/", "/top/x"].map(|glob| glob.parse().unwrap());
        let covered = ["a/cache/b", "a/cache", "top/x/y", "a/top/x"]
            .map(|path| Excludes(&globs).cover_listed(Path::new(path), false));
        assert_eq!(covered, [true, false, true, false]);
    }

    #[test]
    fn what_would_match_otherwise_than_in_rsync_is_refused() {
        for glob in ["", "/", "a**b", "[a", "[[:digit:]]"] {
            assert!(glob.parse::<Glob>().is_err(), "{glob}");
        }
    }
}
