//! The members that were asked for by name or by glob.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use anyhow::anyhow;

use super::index::{Prefix, Selection};
use super::member::{ancestors, normalized, shown};
use super::reader::Members;
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show_bytes;
use crate::select::exclude::{Glob, composed};

/// The members to list or restore. If no name was given, all of them are wanted.
///
/// An argument means the member that has exactly that name. If there is none, it means the members
/// that it matches loosely: as a glob, or as another Unicode spelling of their name.
pub(crate) struct Wanted {
    arguments: Vec<Argument>,
    /// The number of the argument that has each normalized name.
    by_name: HashMap<Vec<u8>, usize>,
    /// The same by the name with its accents composed.
    by_composed_name: HashMap<Vec<u8>, Vec<usize>>,
    globs: Vec<(Glob, usize)>,
    /// The folders above the arguments, with their accents composed.
    above: HashSet<Vec<u8>>,
    longest: usize,
    has_escapes: bool,
}

struct Argument {
    name: Vec<u8>,
    is_glob: bool,
    /// Whether a member is known to have exactly this name.
    is_exact: bool,
    has_taken_exactly: bool,
    has_taken_loosely: bool,
}

impl Argument {
    fn is_unsettled(&self) -> bool {
        !self.is_exact && (self.is_glob || !self.name.is_ascii() || self.name.contains(&b'\\'))
    }
}

/// The parts of the index in which an argument may stand as an exact name.
struct Candidates(Vec<(Vec<u8>, bool)>);

impl Selection for Candidates {
    fn prefixes(&self) -> Option<Vec<Prefix>> {
        let prefixes = self.0.iter().cloned();
        Some(prefixes.map(|(bytes, is_whole_name)| Prefix { bytes, is_whole_name }).collect())
    }

    fn wants(&self, _name: &[u8]) -> bool {
        true
    }
}

impl Wanted {
    pub fn new(arguments: &[OsString]) -> Result<Self, Failure> {
        // An empty name may come from a variable that was not set, and must not stand for everything.
        if arguments.iter().any(|name| name.is_empty()) {
            return Err(Failure::usage("the name of a member is empty"));
        }
        let mut wanted = Self {
            arguments: Vec::new(),
            by_name: HashMap::new(),
            by_composed_name: HashMap::new(),
            globs: Vec::new(),
            above: HashSet::new(),
            longest: 0,
            has_escapes: false,
        };
        arguments.iter().for_each(|argument| wanted.add(argument));
        Ok(wanted)
    }

    fn add(&mut self, argument: &OsString) {
        let slashed = |&byte: &u8| if std::path::is_separator(byte.into()) { b'/' } else { byte };
        let name = normalized(&argument.as_encoded_bytes().iter().map(slashed).collect::<Vec<_>>());
        if self.by_name.contains_key(&name) {
            return;
        }
        let number = self.arguments.len();
        // What is not a valid glob can still be a name.
        let text = argument.to_str().filter(|text| text.contains(['*', '?', '[']));
        let glob = text.and_then(|text| text.trim_end_matches('/').parse().ok());
        let composed_name = composed_bytes(&name).into_owned();
        self.above.extend(ancestors(&composed_name).skip(1).map(<[u8]>::to_vec));
        self.longest = self.longest.max(name.len()).max(composed_name.len());
        self.has_escapes |= name.contains(&b'\\');
        self.by_composed_name.entry(composed_name).or_default().push(number);
        self.by_name.insert(name.clone(), number);
        self.arguments.push(Argument {
            name,
            is_glob: glob.is_some(),
            is_exact: false,
            has_taken_exactly: false,
            has_taken_loosely: false,
        });
        self.globs.extend(glob.map(|glob| (glob, number)));
    }

    pub fn is_everything(&self) -> bool {
        self.arguments.is_empty()
    }

    /// Whether the meaning of an argument depends on a member having exactly that name.
    fn is_unsettled(&self) -> bool {
        self.arguments.iter().any(Argument::is_unsettled)
    }

    /// Finds out which arguments are exact names, before any member is taken. A pipe allows no
    /// such search.
    pub fn settle(&mut self, members: &mut Members) {
        if !self.is_unsettled() || !members.can_rewind() {
            return;
        }
        let unsettled = self.arguments.iter().filter(|it| it.is_unsettled());
        let candidates = Candidates(unsettled.map(|it| prefix(&it.name, |_| true)).collect());
        members.search(&candidates, |name| {
            for number in self.exact_matches(&normalized(name)) {
                self.arguments[number].is_exact = true;
            }
            self.is_unsettled()
        });
    }

    /// The bytes with which the normalized name of every wanted member starts, unless all are
    /// wanted. Each comes with whether it is a whole name, so that only it and what is in it match.
    pub fn prefixes(&self) -> Option<Vec<(Vec<u8>, bool)>> {
        let of_argument = |it: &Argument| match it {
            Argument { is_exact: true, .. } => prefix(&it.name, |_| true),
            Argument { is_glob: true, .. } => (Vec::new(), false),
            _ => prefix(&composed_bytes(&it.name), |byte| byte.is_ascii()),
        };
        (!self.is_everything()).then(|| self.arguments.iter().map(of_argument).collect())
    }

    /// A normalized name as it is, and as `list` shows it, if that may be how it was given.
    fn spellings<'a>(&self, name: &'a [u8]) -> impl Iterator<Item = Cow<'a, [u8]>> + use<'a> {
        let escaped = self.has_escapes.then(|| show_bytes(name).into_bytes().into());
        escaped.into_iter().chain([name.into()])
    }

    /// The arguments that are this member's name, or that of a folder above it.
    fn exact_matches(&self, name: &[u8]) -> Vec<usize> {
        let paths = ancestors(name).filter(|path| path.len() <= self.longest);
        paths.filter_map(|path| self.by_name.get(path)).copied().collect()
    }

    fn loose_matches(&self, name: &[u8]) -> Vec<usize> {
        let is_loose = |number: &usize| !self.arguments[*number].is_exact;
        let mut found = Vec::new();
        for name in self.spellings(name) {
            let name = composed_bytes(&name);
            let paths = ancestors(&name).filter(|path| path.len() <= self.longest);
            found.extend(paths.filter_map(|path| self.by_composed_name.get(path)).flatten());
        }
        found.retain(is_loose);
        let globs = self.globs.iter().filter(|(_, number)| is_loose(number));
        found.extend(globs.filter(|(glob, _)| glob.covers_member(name, true)).map(|it| it.1));
        found
    }

    /// Whether the member of this normalized name is wanted, or lies in a folder that is.
    pub fn covers(&self, name: &[u8]) -> bool {
        self.is_everything()
            || !self.exact_matches(name).is_empty()
            || !self.loose_matches(name).is_empty()
    }

    /// Like [`Self::covers`], and also marks the matching arguments as found.
    pub fn takes(&mut self, name: &[u8]) -> bool {
        if self.is_everything() {
            return true;
        }
        let exact = self.exact_matches(name);
        for &number in &exact {
            let argument = &mut self.arguments[number];
            (argument.is_exact, argument.has_taken_exactly) = (true, true);
        }
        let loose = self.loose_matches(name);
        loose.iter().for_each(|&number| self.arguments[number].has_taken_loosely = true);
        !exact.is_empty() || !loose.is_empty()
    }

    /// Whether a wanted member may lie in the folder of this normalized name.
    pub fn lies_above_one(&self, name: &[u8]) -> bool {
        self.globs.iter().any(|(_, number)| !self.arguments[*number].is_exact)
            || self.spellings(name).any(|name| self.above.contains(&*composed_bytes(&name)))
    }

    /// Reports the arguments that have taken nothing, or more than they meant.
    pub fn report_missing(&self, reporter: &Reporter) {
        let mut arguments: Vec<_> = self.arguments.iter().collect();
        arguments.sort_unstable_by_key(|it| &it.name);
        for argument in arguments {
            let failure = match (argument.has_taken_exactly, argument.has_taken_loosely) {
                (false, false) => Failure::new("not found in the archive")
                    .hint("give a name as `aegisx list` shows it, or a glob such as '*.pdf'"),
                (true, true) => {
                    Failure::new("others that match it were taken before the member of that name")
                        .hint("a pipe cannot be searched first, so save the archive to a file")
                }
                _ => continue,
            };
            reporter.member_error(&anyhow!(failure).context(shown(&argument.name)));
        }
    }
}

impl Selection for Wanted {
    fn prefixes(&self) -> Option<Vec<Prefix>> {
        let prefixes = Wanted::prefixes(self)?.into_iter();
        Some(prefixes.map(|(bytes, is_whole_name)| Prefix { bytes, is_whole_name }).collect())
    }

    fn wants(&self, name: &[u8]) -> bool {
        self.covers(name)
    }

    fn wants_folder(&self, name: &[u8]) -> bool {
        self.lies_above_one(name)
    }
}

/// A name with its accents composed, as `--exclude` compares it. Bytes that are not UTF-8 stay.
fn composed_bytes(name: &[u8]) -> Cow<'_, [u8]> {
    if name.is_ascii() {
        return name.into();
    }
    let chunks = name.utf8_chunks();
    chunks.flat_map(|it| [composed(it.valid()).as_bytes(), it.invalid()].concat()).collect()
}

/// The start of `name` that has only one spelling, and whether that is all of it.
fn prefix(name: &[u8], is_plain: fn(u8) -> bool) -> (Vec<u8>, bool) {
    let len = name.iter().take_while(|&&byte| byte != b'\\' && is_plain(byte)).count();
    (name[..len].to_vec(), len == name.len())
}
