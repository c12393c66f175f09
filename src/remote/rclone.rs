//! Runs rclone, and turns its failures into errors that give its own reason.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use super::name::for_rclone;
use crate::keys::SecretKey;
use crate::report::failure::Failure;
use crate::report::names::show;

/// rclone's exit codes for a folder and for a file that does not exist.
const NOT_FOUND: [i32; 2] = [3, 4];
/// Only this much of the end of rclone's log is searched for its reason.
const LOG_TAIL_LEN: i64 = 16 << 10;
/// With rclone's own settings, a server that hangs would be waited for for most of an hour.
const IMPATIENT: [(&str, &str); 2] = [("RCLONE_TIMEOUT", "30s"), ("RCLONE_LOW_LEVEL_RETRIES", "3")];

/// The starts of the user's `RCLONE_` variables that rclone does not get. They outrank its flags.
#[rustfmt::skip]
const UNWANTED: &[&str] = &[
    // These would hide files from a listing.
    "EXCLUDE", "INCLUDE", "FILTER", "FILES_FROM", "HASH_FILTER", "MIN_AGE", "MAX_AGE", "MIN_SIZE",
    "MAX_SIZE", "METADATA_EXCLUDE", "METADATA_INCLUDE", "METADATA_FILTER",
    // These would hide its reasons, mix output with the data, or have a prompt read the data.
    "LOG_FILE", "SYSLOG", "USE_JSON_LOG", "PROGRESS", "STATS", "INTERACTIVE", "ASK_PASSWORD",
    // With these it could repeat a part of the data, or take an input that failed for a short one.
    "RETRIES", "BUFFER_SIZE", "STREAMING_UPLOAD_CUTOFF",
];

static HIDDEN_VARIABLES: OnceLock<Vec<OsString>> = OnceLock::new();

/// Names the variables of this process that hold keys or passphrases. No rclone inherits them.
pub(crate) fn hide_variables(names: Vec<OsString>) {
    let _ = HIDDEN_VARIABLES.set(names);
}

/// One run of rclone, before it starts.
pub(super) struct Rclone {
    command: Command,
    paths: Vec<PathBuf>,
}

impl Rclone {
    pub fn new(words: &[&str], paths: &[&Path]) -> Self {
        let mut command = Command::new("rclone");
        command.args(words);
        command.args(["--ask-password=false", "--retries=1", "--use-json-log", "--no-traverse"]);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        for (name, value) in std::env::vars_os() {
            let is_named = HIDDEN_VARIABLES.get().is_some_and(|names| names.contains(&name));
            let setting = name.to_str().and_then(|name| name.strip_prefix("RCLONE_"));
            let is_unwanted =
                setting.is_some_and(|it| UNWANTED.iter().any(|start| it.starts_with(start)));
            if is_named || is_unwanted || SecretKey::appears_in(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        Self { command, paths: paths.iter().map(|&path| path.to_owned()).collect() }
    }

    /// Gives rclone a setting, unless the user's environment has it.
    pub fn default(mut self, variable: &str, value: &str) -> Self {
        if std::env::var_os(variable).is_none() {
            self.command.env(variable, value);
        }
        self
    }

    /// For a run that loses little work when it gives up.
    pub fn impatient(self) -> Self {
        IMPATIENT.iter().fold(self, |rclone, (variable, value)| rclone.default(variable, value))
    }

    pub fn start(mut self, stdin: Stdio, stdout: Stdio) -> Result<Running, Failure> {
        let names = self.paths.iter().map(|path| for_rclone(path));
        self.command.arg("--").args(names.collect::<Result<Vec<_>, _>>()?);
        let path = self.paths.pop().unwrap_or_default();
        // A pipe that nobody reads meanwhile could fill up, and stop rclone.
        let log = tempfile::tempfile().and_then(|log| Ok((log.try_clone()?, log)));
        let (stderr, log) = log.map_err(|error| Failure::of(crate::Error::TemporaryFile(error)))?;
        match self.command.stdin(stdin).stdout(stdout).stderr(stderr).spawn() {
            Ok(child) => Ok(Running { child, log, path }),
            Err(error) => Err(failure(&path, &format!("rclone cannot be run: {error}"))
                .hint("remotes need the program rclone in PATH; see https://rclone.org/install/")),
        }
    }

    /// All that it prints, or nothing if it says that the path does not exist.
    pub fn output(self) -> Result<Option<Vec<u8>>, Failure> {
        let mut running = self.start(Stdio::null(), Stdio::piped())?;
        let mut output = Vec::new();
        let read = running.stdout().read_to_end(&mut output);
        match running.wait()? {
            status if status.success() => read.map(|_| Some(output)).map_err(Failure::of),
            status if status.code().is_some_and(|code| NOT_FOUND.contains(&code)) => Ok(None),
            status => Err(running.failure(status)),
        }
    }

    pub fn run(self) -> Result<(), Failure> {
        self.start(Stdio::null(), Stdio::null())?.finish()
    }
}

/// A run of rclone, which is killed if it is dropped.
pub(super) struct Running {
    pub child: Child,
    log: File,
    path: PathBuf,
}

impl Running {
    pub fn stdout(&mut self) -> &mut ChildStdout {
        self.child.stdout.as_mut().expect("it was started with a pipe")
    }

    /// Waits for its end, which must be a success.
    pub fn finish(&mut self) -> Result<(), Failure> {
        let status = self.wait()?;
        if status.success() { Ok(()) } else { Err(self.failure(status)) }
    }

    fn wait(&mut self) -> Result<ExitStatus, Failure> {
        self.child.wait().map_err(|error| failure(&self.path, &error.to_string()))
    }

    fn failure(&mut self, status: ExitStatus) -> Failure {
        let reason = self.last_message().ok().flatten().unwrap_or_else(|| status.to_string());
        failure(&self.path, &format!("rclone failed: {}", show(reason.trim())))
    }

    fn last_message(&mut self) -> io::Result<Option<String>> {
        let mut tail = Vec::new();
        self.log
            .seek(SeekFrom::End(-LOG_TAIL_LEN))
            .or_else(|_| self.log.seek(SeekFrom::Start(0)))?;
        self.log.read_to_end(&mut tail)?;
        // What goes wrong before rclone has read its flags is plain text.
        let message = |line: &str| match serde_json::from_str::<serde_json::Value>(line) {
            Ok(entry) => {
                entry["msg"].as_str().filter(|_| entry["level"] != "debug").map(Into::into)
            }
            Err(_) => Some(line.to_owned()).filter(|line| !line.trim().is_empty()),
        };
        Ok(String::from_utf8_lossy(&tail).lines().rev().find_map(message))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Trouble with a remote is never damage. It ends the run, since each further file would only wait
/// for the same server.
pub(super) fn failure(path: &Path, what: &str) -> Failure {
    Failure::new(format!("{}: {what}", show(path))).ending_run()
}
