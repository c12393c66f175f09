//! The shape of `src/`: which module may import which. `docs/architecture.md` gives the reasons.
//!
//! An import is any path that names an item of another file, in a `use` or in the code, under any
//! `cfg`. It is followed through re-exports to the file that defines the item. Test code is exempt.

#[path = "layers/imports.rs"]
mod imports;
#[path = "layers/modules.rs"]
mod modules;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use self::imports::{Import, Origin, imports_in};

/// The modules at the crate's root. Each may import only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["backup", "mirror", "rekey", "edit", "bench"],
    &["archive"],
    &["convert"],
    &["stored"],
    &["select"],
    &["mirror_record"],
    &["state"],
    &["companion", "credentials"],
    &["setup"],
    &["fs", "zstd"],
    &["remote"],
    &["report"],
    // The library starts here. Everything above is built only with the `cli` feature.
    &["parity"],
    &["signature"],
    &["keyring"],
    &["file"],
    &["encryptor", "decryptor"],
    &["payload"],
    &["keys"],
    &["machine"],
    &["io"],
    &["work"],
    &["sys"],
    &["format"],
    &["error"],
    &["cipher", "sampler"],
];

/// The crates that parse flags or talk to a terminal, which only `cli` may name.
const TERMINAL_CRATES: &[&str] = &["clap", "clap_complete", "console", "indicatif", "rpassword"];

/// The modules that may work with parity and signatures. The others go through `stored`.
const COMPANION_USERS: &[&str] = &["stored", "companion", "credentials", "parity", "signature"];

/// The types of `parity` and `signature` that only hold a setting or a result, and so are free to use.
const COMPANION_VALUES: &[&str] =
    &["Claim", "Label", "Margin", "MirrorPath", "Scrub", "Signer", "Statement"];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

fn upward_imports(imports: &[Import]) -> Vec<String> {
    let mut faults = Vec::new();
    for import in imports {
        let (Some(from), Origin::Local { module: to, .. }) = (&import.module, &import.origin)
        else {
            continue;
        };
        match (layer(from), layer(to)) {
            (None, _) => faults.push(format!("`{from}` needs a row in LAYERS, in tests/layers.rs")),
            (Some(own), Some(other)) if from != to && other <= own => {
                faults.push(format!("{import}, but `{to}` is not below `{from}`"));
            }
            _ => {}
        }
    }
    faults.dedup();
    faults
}

fn terminal_crates_outside_cli(imports: &[Import]) -> Vec<String> {
    let is_fault = |import: &&Import| {
        matches!(&import.origin, Origin::Crate(name) if TERMINAL_CRATES.contains(&&**name))
            && import.module.as_deref() != Some("cli")
    };
    imports.iter().filter(is_fault).map(Import::to_string).collect()
}

fn companions_outside_stored(imports: &[Import]) -> Vec<String> {
    let is_fault = |import: &&Import| match (&import.module, &import.origin) {
        (Some(from), Origin::Local { module, item, .. }) => {
            (module == "parity" || module == "signature")
                && !COMPANION_USERS.contains(&&**from)
                && !COMPANION_VALUES.contains(&&**item)
        }
        _ => false,
    };
    imports.iter().filter(is_fault).map(Import::to_string).collect()
}

/// For each file, the files that it imports from, and the imports that do so.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, Vec<&'a Import>>>;

/// The shortest cycle through each file that is in one, with the imports that make each step.
fn cycles(imports: &[Import]) -> Vec<String> {
    let mut graph = Graph::new();
    for import in imports {
        if let Origin::Local { file, .. } = &import.origin {
            graph.entry(&import.file).or_default().entry(file).or_default().push(import);
        }
    }
    let mut reported = BTreeSet::new();
    let mut faults = Vec::new();
    for cycle in graph.keys().filter_map(|file| shortest_cycle(&graph, file)) {
        if !reported.insert(BTreeSet::from_iter(cycle.clone())) {
            continue;
        }
        let mut fault = cycle.join(" -> ");
        for step in cycle.windows(2) {
            let imports = &graph[step[0]][step[1]];
            let items: Vec<_> = imports.iter().map(|import| import.origin.name()).collect();
            fault += &format!("\n    {}:{} imports {}", step[0], imports[0].line, items.join(", "));
        }
        faults.push(fault);
    }
    faults
}

/// The files on the shortest way from `start` back to it, with `start` at both ends.
fn shortest_cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut ways = VecDeque::from([vec![start]]);
    while let Some(way) = ways.pop_front() {
        for &next in graph.get(way[way.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}

fn assert_none(rule: fn(&[Import]) -> Vec<String>, advice: &str) {
    let faults = rule(&imports_in(Path::new(env!("CARGO_MANIFEST_DIR"))));
    assert!(faults.is_empty(), "\n{}\n\n{} in all. {advice}", faults.join("\n"), faults.len());
}

#[test]
fn modules_import_only_from_below() {
    assert_none(upward_imports, "Move the item down, or pass in a plain value or a trait.");
}

#[test]
fn no_files_import_each_other() {
    assert_none(cycles, "Move what both need to a file of its own, and let mod.rs only re-export.");
}

#[test]
fn only_cli_knows_flags_and_the_terminal() {
    assert_none(terminal_crates_outside_cli, "Take plain options, and talk through `report`.");
}

#[test]
fn parity_and_signatures_are_reached_through_stored() {
    assert_none(companions_outside_stored, "Ask `stored` to do it.");
}

/// The imports of a crate that has these files in its `src/`.
fn imports_of(files: &[(&str, &str)]) -> Vec<Import> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join("src").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    imports_in(root.path())
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let faults_of = |code| {
        upward_imports(&imports_of(&[
            ("lib.rs", "mod cli; mod io; pub use cli::Flags;"),
            ("cli/mod.rs", "mod args; pub use self::args::*; use crate::io::Source;"),
            ("cli/args.rs", "pub struct Flags;"),
            ("io.rs", &format!("pub struct Source; {code}")),
        ]))
    };
    for code in [
        "use crate::cli::Flags;",
        "use crate::{Flags as Options};",
        "use super::cli::{self as command}; fn f(_: command::Flags) {}",
        "use crate::cli::*; fn f(_: Flags) {}",
        "fn f() { crate::cli::Flags::new(); }",
        "fn f() { use crate::Flags; }",
        "fn f() { assert!(matches!(x, crate::cli::Flags)); }",
        "#[cfg(windows)] mod inner { use super::super::Flags; }",
        "#[cfg(not(test))] use crate::Flags;",
        "#[cfg(any(test, unix))] use crate::Flags;",
    ] {
        let fault = "src/io.rs:1 imports Flags from src/cli/args.rs, but `cli` is not below `io`";
        assert_eq!(faults_of(code), [fault], "{code}");
    }
    for code in [
        "#[cfg(test)] mod tests { use crate::Flags; }",
        "#[cfg(all(test, unix))] mod tests;",
        "#[cfg(any(test, fuzzing))] use crate::Flags;",
        "/// See [`crate::Flags`].\nfn f() -> &'static str { \"crate::Flags\" }",
    ] {
        assert_eq!(faults_of(code), [""; 0], "{code}");
    }
}

#[test]
fn a_module_needs_a_row_and_may_not_import_from_its_own() {
    let imports = imports_of(&[
        ("lib.rs", "mod mirror; mod new; mod rekey;"),
        ("mirror.rs", "use crate::rekey::Rules;"),
        ("new.rs", "use crate::rekey::Rules;"),
        ("rekey.rs", "pub struct Rules;"),
    ]);
    let faults = [
        "src/mirror.rs:1 imports Rules from src/rekey.rs, but `rekey` is not below `mirror`",
        "`new` needs a row in LAYERS, in tests/layers.rs",
    ];
    assert_eq!(upward_imports(&imports), faults);
}

#[test]
fn a_cycle_is_found_through_re_exports() {
    let faults_of = |last| {
        cycles(&imports_of(&[
            ("lib.rs", "mod io;"),
            ("io/mod.rs", "mod a; mod b; mod c; pub use {a::A, b::B, c::c};"),
            ("io/a.rs", "use super::B; pub struct A;"),
            ("io/b.rs", "pub struct B;\nfn f() { crate::io::c() }"),
            ("io/c.rs", last),
        ]))
    };
    assert_eq!(faults_of("pub fn c() {}"), [""; 0]);
    let fault = "src/io/a.rs -> src/io/b.rs -> src/io/c.rs -> src/io/a.rs
    src/io/a.rs:1 imports B
    src/io/b.rs:2 imports c
    src/io/c.rs:1 imports A";
    assert_eq!(faults_of("pub fn c(_: super::A) {}"), [fault]);
}

#[test]
fn a_terminal_crate_and_a_parity_file_are_found_out_of_place() {
    let imports = imports_of(&[
        ("lib.rs", "mod cli; mod parity; mod rekey; mod stored;"),
        ("cli.rs", "use clap::Parser; use crate::parity::Margin;"),
        ("parity.rs", "pub struct Parity; pub struct Margin;"),
        ("rekey.rs", "#[derive(clap::Args)]\nstruct Options(crate::stored::Parity);"),
        ("stored.rs", "pub use crate::parity::Parity; fn f(console: u8) { g(console) }"),
    ]);
    assert_eq!(terminal_crates_outside_cli(&imports), ["src/rekey.rs:1 names the crate clap"]);
    let fault = "src/rekey.rs:2 imports Parity from src/parity.rs";
    assert_eq!(companions_outside_stored(&imports), [fault]);
}
