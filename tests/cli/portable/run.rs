//! Runs the binary in a sandbox, with pipes and redirections made here.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{MAIN_SEPARATOR_STR, Path};
use std::process::{Child, Command, Stdio};
use std::thread;

pub use crate::sandbox::*;

/// The flags for a quick Argon2.
pub const CHEAP: &str = "--kdf-memory 64K --kdf-passes 1 --kdf-lanes 1";

/// The ways in which a file can be given to the command.
#[derive(Clone, Copy, Debug)]
pub enum Via {
    Name,
    Redirection,
    Pipe,
}

/// `path` as messages show it on this system.
pub fn native(path: &str) -> String {
    path.replace('/', MAIN_SEPARATOR_STR)
}

/// The words that start the binary. It also stands in for `cat` and `false`, which Windows lacks.
pub fn program() -> Vec<String> {
    let command = aegisx();
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_str().unwrap().to_owned()).collect()
}

/// A line that runs the binary, in words that both sh and cmd understand.
pub fn shell_line(arguments: &str) -> String {
    program().iter().map(|word| format!("\"{word}\" ")).collect::<String>() + arguments
}

impl Sandbox {
    /// `arguments` are split at spaces.
    pub fn aegisx(&self, arguments: impl AsRef<str>) -> Run<'_> {
        let mut command = aegisx();
        command.args(arguments.as_ref().split_whitespace()).current_dir(self.path(""));
        command.env("AEGISX_STATE_DIR", self.state());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Run { sandbox: self, command, piped: None }
    }

    /// The plaintext of `name`, which must open in silence.
    #[track_caller]
    pub fn decrypt(&self, credentials: &str, name: &str) -> Vec<u8> {
        self.aegisx(format!("decrypt {credentials} -o -")).args([name]).ok().stdout
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn folders(&self, names: &[&str]) -> &Self {
        names.iter().for_each(|name| fs::create_dir_all(self.path(name)).unwrap());
        self
    }

    /// The files under `folder`, by their paths from there, with slashes.
    pub fn tree(&self, folder: &str) -> Vec<String> {
        let root = self.path(folder);
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let name = |path: &Path| path.to_str().unwrap().replace(MAIN_SEPARATOR_STR, "/");
        let mut names: Vec<_> =
            files.map(|it| name(it.path().strip_prefix(&root).unwrap())).collect();
        names.sort();
        names
    }

    pub fn hard_link(&self, original: &str, link: &str) -> &Self {
        fs::hard_link(self.path(original), self.path(link)).unwrap();
        self
    }
}

#[must_use]
pub struct Run<'a> {
    sandbox: &'a Sandbox,
    command: Command,
    piped: Option<Vec<u8>>,
}

impl Run<'_> {
    /// More arguments, taken as they are.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self
    }

    pub fn input(self, via: Via, name: &str) -> Self {
        let sandbox = self.sandbox;
        match via {
            Via::Name => self.args([name]),
            Via::Redirection => self.stdin(File::open(sandbox.path(name)).unwrap()),
            Via::Pipe => self.pipe(sandbox.read(name)),
        }
    }

    pub fn pipe(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { piped: Some(bytes.into()), ..self.stdin(Stdio::piped()) }
    }

    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// Like `>>name`.
    pub fn append_to(mut self, name: &str) -> Self {
        let file = File::options().create(true).append(true).open(self.sandbox.path(name));
        self.command.stdout(file.unwrap());
        self
    }

    pub fn spawn(mut self) -> Child {
        self.command.spawn().unwrap()
    }

    pub fn run(mut self) -> Ran {
        let mut child = self.command.spawn().unwrap();
        let output = thread::scope(|scope| {
            if let (Some(mut pipe), Some(bytes)) = (child.stdin.take(), &self.piped) {
                // The command may well stop reading early.
                scope.spawn(move || _ = pipe.write_all(bytes));
            }
            child.wait_with_output().unwrap()
        });
        let arguments: Vec<_> = self.command.get_args().collect();
        Ran::new(format!("{arguments:?}"), output)
    }

    /// It must succeed, and in silence.
    #[track_caller]
    pub fn ok(self) -> Ran {
        self.sandbox.assert_silent_success(self.run())
    }

    /// It must fail as described, and leave every file as it was.
    #[track_caller]
    pub fn refuses(self, code: i32, message: &str) -> Ran {
        let (sandbox, before) = (self.sandbox, self.sandbox.snapshot());
        let ran = self.run().exits(code).says(message);
        assert!(sandbox.snapshot() == before, "the folder changed: {}", ran.stderr);
        ran
    }
}

/// A file of the corpus that an independent implementation wrote.
pub fn corpus_file(name: &str) -> Vec<u8> {
    fs::read(format!("{ROOT}/tests/corpus/format-v1/{name}.aegisx")).unwrap()
}
