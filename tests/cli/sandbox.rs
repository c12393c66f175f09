//! A scratch folder, and a shell in it that finds the binary as `aegisx`.

// Windows has no use for the shell.
#![cfg_attr(not(unix), allow(dead_code))]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_aegisx");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const SEGMENT: usize = 64 << 10;
/// Enough for the pipeline to start threads.
pub const PARALLEL: usize = 5 << 20;
/// Enough for room in the header, and for `rekey` to work in place.
pub const LARGE: usize = 16 << 20;

/// Byte i is i mod 251, as in the corpus.
pub fn data(len: usize) -> Vec<u8> {
    let mut bytes = (0..251).collect::<Vec<u8>>().repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

/// The binary, behind the emulator if there is one.
pub fn aegisx() -> Command {
    let runner = std::env::var("TEST_RUNNER").unwrap_or_default();
    let mut words = runner.split_whitespace().chain([BINARY]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    without_settings(command)
}

fn without_settings(mut command: Command) -> Command {
    for variable in [
        "AEGISX_KEY_FILE",
        "AEGISX_PASSPHRASE",
        "AEGISX_KEY_PASSPHRASE",
        "AEGISX_PLUGIN_TIMEOUT",
        "AEGISX_CIPHER",
        "AEGISX_BACKEND",
        "AEGISX_IO",
        "NO_COLOR",
        "CLICOLOR_FORCE",
        "SSH_AUTH_SOCK",
        "VISUAL",
        "EDITOR",
    ] {
        command.env_remove(variable);
    }
    // No test may see the default key of whoever runs it.
    let no_configuration = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-configuration");
    command.env("XDG_CONFIG_HOME", &no_configuration).env("APPDATA", no_configuration);
    command
}

/// It starts with the symmetric keys `key` and `other`, the passphrase files `pass` and `pass2`,
/// and `$CHEAP`, the flags for a quick Argon2.
///
/// `AEGISX_TEST_DISK` moves it to a folder on another file system.
pub struct Sandbox {
    home: TempDir,
    disk: Option<TempDir>,
    /// Whether the file system has one mode for all files, which aegisx warns of.
    pub ignores_modes: bool,
}

impl Sandbox {
    pub fn new() -> Self {
        let disk = std::env::var_os("AEGISX_TEST_DISK").map(|disk| TempDir::new_in(disk).unwrap());
        let ignores_modes = disk.as_ref().is_some_and(|disk| ignores_modes(disk.path()));
        let sandbox = Self { home: TempDir::new().unwrap(), disk, ignores_modes };
        fs::create_dir(sandbox.path("")).unwrap();
        sandbox.write("key", "11".repeat(32)).write("other", "22".repeat(32));
        sandbox.write("pass", "café au lait\n").write("pass2", "thé vert\n");
        #[cfg(unix)]
        std::os::unix::fs::symlink(
            Path::new(ROOT).join("tests/cli/bin"),
            sandbox.home.path().join("bin"),
        )
        .unwrap();
        sandbox
    }

    /// With `len` bytes in `f`, and those encrypted under `key` in `f.aegisx`.
    pub fn with_file(len: usize) -> Self {
        let sandbox = Self::new();
        sandbox.write("f", data(len)).aegisx("encrypt -k key f").ok();
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.disk.as_ref().unwrap_or(&self.home).path().join("work").join(name)
    }

    /// The folder of the local state, which lies outside of what [`Self::snapshot`] sees.
    pub fn state(&self) -> PathBuf {
        self.home.path().join("state")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Writes `to` as a changed copy of `from`.
    pub fn edit(&self, from: &str, to: &str, change: impl FnOnce(&mut Vec<u8>)) -> &Self {
        let mut bytes = self.read(from);
        change(&mut bytes);
        self.write(to, bytes)
    }

    /// Every name in the whole tree, hidden ones too, with what it holds. Symlinks are not followed.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Entry> {
        let entries = walkdir::WalkDir::new(self.path("")).min_depth(1).into_iter();
        // A test may have closed a folder or a file on purpose.
        entries.flatten().map(|entry| (entry.path().to_owned(), Entry::of(&entry))).collect()
    }

    /// The names at the top that start with `prefix`.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        let names = fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        let names = names.map(|name| name.to_string_lossy().into_owned());
        names.filter(|name| name.starts_with(prefix)).collect()
    }

    /// Bash, which stops at the first failure. On Linux it has no terminal that could be prompted on.
    pub fn shell(&self, script: &str, setsid_flags: &str) -> Command {
        let mut command = without_settings(Command::new(if cfg!(target_os = "linux") {
            "setsid"
        } else {
            "bash"
        }));
        if cfg!(target_os = "linux") {
            // A background job inherits an ignored SIGINT, and aegisx would respect that.
            command.args([setsid_flags, "env", "--default-signal", "bash"]);
        }
        let path = format!(
            "{}:{}",
            self.home.path().join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        command
            .args(["-euo", "pipefail", "-c", script])
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
            .env("PATH", path)
            .env("AEGISX_STATE_DIR", self.state())
            .env("XDG_CONFIG_HOME", self.home.path().join("config"))
            .env("AEGISX_BINARY", BINARY)
            .env("CHEAP", "--kdf-memory 64K --kdf-passes 1 --kdf-lanes 1");
        command
    }

    pub fn run(&self, script: &str) -> Ran {
        Ran::new(script.to_owned(), self.shell(script, "-w").output().unwrap())
    }

    /// The script must succeed, and in silence.
    #[track_caller]
    pub fn ok(&self, script: &str) -> Ran {
        self.assert_silent_success(self.run(script))
    }

    #[track_caller]
    pub fn assert_silent_success(&self, ran: Ran) -> Ran {
        let is_expected = |line: &str| self.ignores_modes && line.contains("ignores mode 0600");
        assert!(ran.stderr.lines().all(is_expected), "{}\n{}", ran.script, ran.stderr);
        ran.exits(0)
    }

    /// The script must fail as described, and leave every file as it was.
    #[track_caller]
    pub fn refuses(&self, script: &str, code: i32, message: &str) -> Ran {
        let before = self.snapshot();
        let ran = self.run(script).exits(code).says(message);
        assert!(self.snapshot() == before, "{script} changed the folder");
        ran
    }
}

/// What a snapshot knows of one name.
#[derive(Debug, PartialEq)]
pub enum Entry {
    /// With its contents, if it can be read.
    File(Option<Vec<u8>>),
    Symlink(PathBuf),
    Other(fs::FileType),
}

impl Entry {
    fn of(entry: &walkdir::DirEntry) -> Self {
        match entry.file_type() {
            kind if kind.is_file() => Self::File(fs::read(entry.path()).ok()),
            kind if kind.is_symlink() => Self::Symlink(fs::read_link(entry.path()).unwrap()),
            kind => Self::Other(kind),
        }
    }
}

#[cfg(unix)]
fn ignores_modes(folder: &Path) -> bool {
    let private = tempfile::NamedTempFile::new_in(folder).unwrap();
    std::os::unix::fs::MetadataExt::mode(&private.path().metadata().unwrap()) & 0o077 != 0
}

#[cfg(not(unix))]
fn ignores_modes(_folder: &Path) -> bool {
    false
}

pub struct Ran {
    script: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn new(script: String, output: Output) -> Self {
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!stderr.contains("panicked"), "{script}\n{stderr}");
        Self { script, status: output.status, stdout: output.stdout, stderr }
    }

    /// As a shell gives it: 128 more than a signal's number.
    pub fn code(&self) -> i32 {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&self.status) {
            return 128 + signal;
        }
        self.status.code().unwrap()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code(), code, "{}\n{}", self.script, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, message: &str) -> Self {
        assert!(
            self.stderr.contains(message),
            "{}\nexpected {message:?} in: {}",
            self.script,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, message: &str) -> Self {
        assert!(!self.stderr.contains(message), "{}\n{}", self.script, self.stderr);
        self
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.stdout).unwrap()
    }
}
