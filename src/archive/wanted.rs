//! The members that were asked for by name.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;

use anyhow::anyhow;

use super::member::{ancestors, normalized, shown};
use crate::report::Reporter;
use crate::report::failure::Failure;
use crate::report::names::show_bytes;

/// The members to list or restore. If no name was given, all of them are wanted.
pub(crate) struct Wanted {
    /// The names that were given, each with whether it has been found.
    names: HashMap<Vec<u8>, bool>,
    /// The folders above those names.
    above: HashSet<Vec<u8>>,
    longest: usize,
    has_escapes: bool,
}

impl Wanted {
    pub fn new(arguments: &[OsString]) -> Result<Self, Failure> {
        // An empty name may come from a variable that was not set, and must not stand for everything.
        if arguments.iter().any(|name| name.is_empty()) {
            return Err(Failure::usage("the name of a member is empty"));
        }
        let name_of = |argument: &OsString| {
            let is_separator = |byte: u8| std::path::is_separator(byte.into());
            let bytes = argument.as_encoded_bytes().iter();
            normalized(
                &bytes
                    .map(|&byte| if is_separator(byte) { b'/' } else { byte })
                    .collect::<Vec<_>>(),
            )
        };
        let names: HashMap<_, _> = arguments.iter().map(|it| (name_of(it), false)).collect();
        let above =
            names.keys().flat_map(|name| ancestors(name).skip(1)).map(<[u8]>::to_vec).collect();
        let has_escapes = names.keys().any(|name| name.contains(&b'\\'));
        Ok(Self {
            has_escapes,
            longest: names.keys().map(Vec::len).max().unwrap_or(0),
            names,
            above,
        })
    }

    /// A normalized name as it is, and as `list` shows it, if that may be how it was given.
    fn spellings<'a>(&self, name: &'a [u8]) -> Vec<Cow<'a, [u8]>> {
        let escaped = self.has_escapes.then(|| show_bytes(name).into_bytes().into());
        escaped.into_iter().chain([name.into()]).collect()
    }

    /// The names that were given, and stand for the member of this normalized name.
    fn matching(&self, name: &[u8]) -> Vec<Vec<u8>> {
        let is_given = |name: &&[u8]| name.len() <= self.longest && self.names.contains_key(*name);
        let spellings = self.spellings(name);
        spellings
            .iter()
            .flat_map(|name| ancestors(name))
            .filter(is_given)
            .map(<[u8]>::to_vec)
            .collect()
    }

    /// Whether that member is wanted, or lies in a folder that is.
    pub fn covers(&self, name: &[u8]) -> bool {
        self.names.is_empty() || !self.matching(name).is_empty()
    }

    /// Like [`Self::covers`], and also marks the matching names as found.
    pub fn takes(&mut self, name: &[u8]) -> bool {
        if self.names.is_empty() {
            return true;
        }
        let found = self.matching(name);
        self.names.extend(found.iter().map(|name| (name.clone(), true)));
        !found.is_empty()
    }

    pub fn lies_above_one(&self, name: &[u8]) -> bool {
        self.spellings(name).iter().any(|name| self.above.contains(&**name))
    }

    pub fn report_missing(&self, reporter: &Reporter) {
        let mut missing: Vec<_> = self.names.iter().filter(|(_, found)| !**found).collect();
        missing.sort_unstable();
        for (name, _) in missing {
            let failure = Failure::new("not found in the archive")
                .hint("give a name as `aegisx list` shows it, with no wildcards");
            reporter.member_error(&anyhow!(failure).context(shown(name)));
        }
    }
}
