//! A plugin as a child process, which may hang, die or flood its pipes at any point.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, thread};

use zeroize::Zeroizing;

use super::host::PluginHost;
use super::protocol::{Link, printable, protocol_violation};
use super::stanza::{NoStanza, Stanza};
use crate::error::PluginFault;

/// All that a plugin may send in one run.
const MAX_OUTPUT_LEN: u64 = 1 << 20;
const KEPT_STDERR_LEN: u64 = 4096;
/// Waiting is counted in these ticks and not by the clock, so that time spent suspended does not
/// count.
const TICK: Duration = Duration::from_millis(50);
const NOTICE_AFTER: Duration = Duration::from_secs(3);
/// How long a plugin that has finished gets to release its token and exit.
const GRACE: Duration = Duration::from_secs(1);

/// The first `age-plugin-NAME` in PATH. The protocol forbids folders relative to the current one.
pub(super) fn find(name: &str) -> Result<PathBuf, PluginFault> {
    let file_name = format!("age-plugin-{name}{}", env::consts::EXE_SUFFIX);
    (env::split_paths(&env::var_os("PATH").unwrap_or_default()))
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(&file_name))
        .find(|path| is_program(path))
        .ok_or(PluginFault::Missing)
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_err() {
        return false;
    }
    path.is_file()
}

/// A running plugin. It is killed when dropped, unless it has ended.
pub(super) struct Process<'a> {
    name: &'a str,
    host: &'a dyn PluginHost,
    child: Reaped,
    /// Dropping this closes the plugin's stdin.
    requests: Option<Sender<Zeroizing<Vec<u8>>>>,
    replies: Receiver<Result<Stanza, NoStanza>>,
    stderr: Receiver<Vec<u8>>,
    waited: Duration,
    /// Whether the user has been told what the wait is for.
    is_explained: bool,
}

impl<'a> Process<'a> {
    pub fn start(
        name: &'a str,
        state_machine: &str,
        host: &'a dyn PluginHost,
    ) -> Result<Self, PluginFault> {
        let mut command = Command::new(find(name)?);
        command.arg(format!("--age-plugin={state_machine}"));
        host.prepare(&mut command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self::spawn(command, name, host)
            .map_err(|cause| PluginFault::Broken(format!("cannot be run: {cause}")))
    }

    fn spawn(mut command: Command, name: &'a str, host: &'a dyn PluginHost) -> io::Result<Self> {
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let child = Reaped(Arc::new(Mutex::new(child)));
        host.started(Arc::downgrade(&child.0));
        let ((stdin, stdout), errors) = pipes.ok_or(io::ErrorKind::NotConnected)?;

        // Neither thread is joined: a program that the plugin started may hold its pipes for ever.
        let ((requests, to_send), (received, replies)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || relay(&to_send, stdin, stdout, &received))?;
        let (kept, stderr) = mpsc::channel();
        thread::Builder::new().spawn(move || drain(errors, &kept))?;
        let (requests, waited) = (Some(requests), Duration::ZERO);
        Ok(Self { name, host, child, requests, replies, stderr, waited, is_explained: false })
    }

    /// Closes its input, and gives it a moment to end by itself.
    pub fn finish(&mut self) -> Option<ExitStatus> {
        self.requests = None;
        let mut pause = Duration::from_micros(100);
        let mut waited = Duration::ZERO;
        loop {
            let status = self.child.lock().try_wait().ok()?;
            if status.is_some() || waited >= GRACE {
                return status;
            }
            thread::sleep(pause);
            waited += pause;
            pause = TICK.min(2 * pause);
        }
    }

    fn cause_of_end(&mut self) -> PluginFault {
        let how = match self.finish() {
            Some(status) => format!("ended before it was done ({status})"),
            None => "closed its output before it was done".into(),
        };
        let said = self.stderr.recv_timeout(GRACE).map(|text| printable(&text));
        PluginFault::Broken(match said {
            Ok(said) if !said.is_empty() => format!("{how}: {said}"),
            _ => how,
        })
    }
}

impl Link for Process<'_> {
    fn exchange(&mut self, stanzas: &[Stanza]) -> Result<Stanza, PluginFault> {
        if let Some(requests) = &self.requests {
            let _ = requests.send(Stanza::text_of(stanzas));
        }
        let patience = self.host.patience();
        while self.waited < patience {
            match self.replies.recv_timeout(TICK) {
                Ok(Ok(stanza)) => return Ok(stanza),
                Ok(Err(NoStanza::Malformed(what))) => return Err(protocol_violation(what)),
                Ok(Err(NoStanza::Ended)) | Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.cause_of_end());
                }
                Err(RecvTimeoutError::Timeout) => self.waited += TICK,
            }
            if self.waited >= NOTICE_AFTER && !std::mem::replace(&mut self.is_explained, true) {
                self.host.waiting(self.name);
            }
        }
        Err(PluginFault::TimedOut(patience))
    }

    fn user_was_addressed(&mut self, is_message: bool) {
        self.waited = Duration::ZERO;
        self.is_explained |= is_message;
    }
}

/// Writes each request, and reads the stanza that follows it.
fn relay(
    requests: &Receiver<Zeroizing<Vec<u8>>>,
    mut stdin: ChildStdin,
    stdout: ChildStdout,
    replies: &Sender<Result<Stanza, NoStanza>>,
) {
    let mut stdout = stdout.take(MAX_OUTPUT_LEN);
    for request in requests {
        // A plugin that has stopped reading may still have said why.
        let _ = stdin.write_all(&request);
        let reply = Stanza::read(&mut stdout).map_err(|unread| match stdout.limit() {
            0 => NoStanza::Malformed("more than 1 MiB"),
            _ => unread,
        });
        let _ = replies.send(reply);
    }
    // The plugin's last output must not meet a closed pipe.
    drop(stdin);
    let _ = io::copy(&mut stdout, &mut io::sink());
}

/// Keeps the start of the plugin's stderr, and never lets that pipe fill.
fn drain(mut stderr: ChildStderr, kept: &Sender<Vec<u8>>) {
    let mut start = Vec::new();
    let _ = stderr.by_ref().take(KEPT_STDERR_LEN).read_to_end(&mut start);
    let _ = kept.send(start);
    let _ = io::copy(&mut stderr, &mut io::sink());
}

struct Reaped(Arc<Mutex<Child>>);

impl Reaped {
    fn lock(&self) -> MutexGuard<'_, Child> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Reaped {
    fn drop(&mut self) {
        let mut child = self.lock();
        if child.kill().is_ok() {
            let _ = child.wait();
        }
    }
}
