//! Follows each path in a crate, through any re-exports, to the file that defines what it names.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use crate::modules::{self, Modules, Segments};

/// The first place where a file names something that is defined elsewhere.
pub struct Import {
    pub file: String,
    pub line: usize,
    /// The module at the crate's root that `file` belongs to. `lib.rs` belongs to none.
    pub module: Option<String>,
    pub origin: Origin,
}

/// Where an imported item comes from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Crate(String),
    Local { module: String, file: String, item: String },
}

impl Origin {
    pub fn name(&self) -> &str {
        match self {
            Self::Crate(name) | Self::Local { item: name, .. } => name,
        }
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} ", self.file, self.line)?;
        match &self.origin {
            Origin::Crate(name) => write!(f, "names the crate {name}"),
            Origin::Local { file, item, .. } => write!(f, "imports {item} from {file}"),
        }
    }
}

/// Every import in the library of the package at `root`.
pub fn imports_in(root: &Path) -> Vec<Import> {
    let modules = modules::parse(root);
    let mut resolver = Resolver { modules: &modules, in_progress: Vec::new() };
    let mut imports = Vec::new();
    for (scope, module) in &modules {
        let mut seen = BTreeSet::new();
        for (path, line) in &module.paths {
            for target in resolver.resolve(scope, path) {
                let origin = match target {
                    Target::Crate(name) => Origin::Crate(name),
                    Target::Item(home, item) if modules[&home].file != module.file => {
                        let file = modules[&home].file.clone();
                        Origin::Local {
                            module: home.first().cloned().unwrap_or_default(),
                            file,
                            item,
                        }
                    }
                    // Naming a module imports nothing yet. The paths that go through it do.
                    Target::Item(..) | Target::Module(_) => continue,
                };
                if seen.insert(origin.clone()) {
                    let file = module.file.clone();
                    let module = scope.first().filter(|_| file != "src/lib.rs").cloned();
                    imports.push(Import { file, line: *line, module, origin });
                }
            }
        }
    }
    imports
}

/// What a path names. One path can have several targets: one for each `cfg` that defines it.
enum Target {
    Module(Segments),
    /// The module that defines the item, and its name there.
    Item(Segments, String),
    Crate(String),
}

struct Resolver<'a> {
    modules: &'a Modules,
    /// The lookups that have not returned yet. Imports can lead back to one of them.
    in_progress: Vec<(Segments, String, bool)>,
}

impl Resolver<'_> {
    /// What `path` names where it is written in the module `scope`.
    fn resolve(&mut self, scope: &[String], path: &[String]) -> Vec<Target> {
        let (first, rest) = path.split_first().expect("a path has a segment");
        let mut targets = self.lookup(scope, first, true);
        if targets.is_empty() && !rest.is_empty() {
            return vec![Target::Crate(first.clone())];
        }
        for segment in rest {
            // A module and a function can share a name, and only the module has members.
            if targets.iter().any(|target| matches!(target, Target::Module(_))) {
                targets.retain(|target| matches!(target, Target::Module(_)));
            }
            let mut members = Vec::new();
            for target in targets {
                match target {
                    Target::Module(module) => {
                        members.extend(self.lookup(&module, segment, scope.starts_with(&module)));
                    }
                    // The rest of the path is a variant or a method of the item.
                    item => members.push(item),
                }
            }
            targets = members;
        }
        targets
    }

    /// What `name` means in `module`.
    fn lookup(&mut self, module: &[String], name: &str, sees_private: bool) -> Vec<Target> {
        match name {
            "crate" => return vec![Target::Module(Vec::new())],
            "self" => return vec![Target::Module(module.to_vec())],
            "super" => return vec![Target::Module(module[..module.len() - 1].to_vec())],
            _ => {}
        }
        let child = [module, &[name.into()]].concat();
        let mut targets = Vec::new();
        if self.modules.contains_key(&child) {
            targets.push(Target::Module(child));
        }
        let lookup = (module.to_vec(), name.to_owned(), sees_private);
        if self.in_progress.contains(&lookup) {
            return targets;
        }
        self.in_progress.push(lookup);

        let names = &self.modules[module].names;
        let visible = || names.iter().filter(|declared| sees_private || !declared.is_private);
        for declared in visible().filter(|declared| declared.name == name) {
            match &declared.imported_from {
                Some(path) => targets.extend(self.resolve(module, path)),
                None => targets.push(Target::Item(module.to_vec(), name.into())),
            }
        }
        if targets.is_empty() {
            let globs = visible().filter(|declared| declared.name == "*");
            for path in globs.filter_map(|glob| glob.imported_from.as_ref()) {
                for source in self.resolve(module, path) {
                    if let Target::Module(source) = source {
                        targets.extend(self.lookup(&source, name, module.starts_with(&source)));
                    }
                }
            }
        }
        self.in_progress.pop();
        targets
    }
}
