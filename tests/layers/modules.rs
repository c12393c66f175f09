//! Parses a crate into its modules, with the names that each declares and the paths that it uses.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Item, Meta, Token, UseTree, Visibility};

/// The segments of a path, such as `["io", "armor"]`.
pub type Segments = Vec<String>;

/// Every module, by its path from the crate's root.
pub type Modules = BTreeMap<Segments, Module>;

#[derive(Default)]
pub struct Module {
    /// The file that holds it, from the package's root.
    pub file: String,
    pub names: Vec<Name>,
    /// Every path that is written in it, with its line.
    pub paths: Vec<(Segments, usize)>,
}

/// A name that a module declares.
pub struct Name {
    /// `*` for a glob import.
    pub name: String,
    pub is_private: bool,
    /// The path in its `use`. An item that is defined here has none.
    pub imported_from: Option<Segments>,
}

/// The modules of the library in the package at `root`, without those that only tests compile.
pub fn parse(root: &Path) -> Modules {
    let mut modules = Modules::new();
    Collector { root, modules: &mut modules, path: Vec::new() }.collect_file("src/lib.rs".into());
    modules
}

struct Collector<'a> {
    root: &'a Path,
    modules: &'a mut Modules,
    /// The module that is being read.
    path: Segments,
}

impl Collector<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.path.clone()).or_default()
    }

    fn collect_file(&mut self, file: String) {
        let text = fs::read_to_string(self.root.join(&file)).expect(&file);
        let syntax = syn::parse_file(&text).expect(&file);
        self.module().file = file;
        self.visit_file(&syntax);
    }

    fn collect_module(&mut self, module: &syn::ItemMod) {
        let parent_file = self.module().file.clone();
        self.path.push(module.ident.to_string());
        if let Some((_, items)) = &module.content {
            self.module().file = parent_file;
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let stem = format!("src/{}", self.path.join("/"));
            let is_folder = self.root.join(&stem).join("mod.rs").exists();
            self.collect_file(stem + if is_folder { "/mod.rs" } else { ".rs" });
        }
        self.path.pop();
    }

    fn collect_use(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (ident, rename) = match tree {
            UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.collect_use(&inner.tree, path, is_private);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.collect_use(tree, path.clone(), is_private);
                }
                return;
            }
            UseTree::Glob(_) => return self.declare("*".into(), is_private, Some(path)),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if ident != "self" {
            path.push(ident.to_string());
        }
        self.module().paths.push((path.clone(), ident.span().start().line));
        let name = rename.unwrap_or_else(|| path[path.len() - 1].clone());
        self.declare(name, is_private, Some(path));
    }

    fn declare(&mut self, name: String, is_private: bool, imported_from: Option<Segments>) {
        self.module().names.push(Name { name, is_private, imported_from });
    }

    fn collect_path<'i>(&mut self, idents: impl IntoIterator<Item = &'i Ident>) {
        let idents: Vec<_> = idents.into_iter().collect();
        if let Some(first) = idents.first() {
            let segments = idents.iter().map(ToString::to_string).collect();
            self.module().paths.push((segments, first.span().start().line));
        }
    }
}

impl Visit<'_> for Collector<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, definition) = match item {
            Item::Const(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Enum(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Fn(item) => (&item.attrs, Some((&item.sig.ident, &item.vis))),
            Item::Static(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Struct(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Trait(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Type(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Union(item) => (&item.attrs, Some((&item.ident, &item.vis))),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => {
                (&item.attrs, item.ident.as_ref().map(|ident| (ident, &Visibility::Inherited)))
            }
            Item::Mod(item) => (&item.attrs, None),
            Item::Use(item) => (&item.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if attributes.iter().any(is_test_gate) {
            return;
        }
        if let Some((ident, visibility)) = definition {
            self.declare(ident.to_string(), is_private(visibility), None);
        }
        match item {
            Item::Mod(module) => self.collect_module(module),
            Item::Use(import) => {
                self.collect_use(&import.tree, Vec::new(), is_private(&import.vis))
            }
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !method.attrs.iter().any(is_test_gate) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    fn visit_foreign_item_fn(&mut self, function: &syn::ForeignItemFn) {
        self.declare(function.sig.ident.to_string(), is_private(&function.vis), None);
        visit::visit_foreign_item_fn(self, function);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.collect_path(path.segments.iter().map(|segment| &segment.ident));
        visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes have no grammar, so any `a::b` in them counts as a path.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens.clone() {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Ident(ident) if colons == 2 => {
                    path.push(ident);
                    colons = 0;
                }
                other => {
                    self.collect_path(&std::mem::take(&mut path));
                    colons = 0;
                    match other {
                        TokenTree::Ident(ident) => path.push(ident),
                        TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.collect_path(&path);
    }
}

fn is_private(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Inherited)
}

/// Whether this is a `cfg` that holds only in tests or under a fuzzer.
fn is_test_gate(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args().is_ok_and(|cfg| needs_test(&cfg))
}

fn needs_test(condition: &Meta) -> bool {
    let Meta::List(list) = condition else {
        return condition.path().is_ident("test") || condition.path().is_ident("fuzzing");
    };
    let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap();
    list.path.is_ident("all") && parts.iter().any(needs_test)
        || list.path.is_ident("any") && parts.iter().all(needs_test)
}
