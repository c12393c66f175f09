//! How processes start and end: shells, signals and core dumps.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, Signal};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Handle, SignalsInfo};

use super::ffi;
pub(crate) use super::ffi::BlockedSignals;

const TERMINATING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

static IS_CAUGHT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static WATCHER: OnceLock<Handle> = OnceLock::new();
static CHILD_HAS_KEYS: AtomicBool = AtomicBool::new(false);

pub(crate) fn shell(command: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command);
    shell
}

/// Runs the shell command `command` with `file` as one more argument, as git runs an editor.
pub(crate) fn shell_with_file(command: &OsStr, file: &Path) -> Command {
    // A simple command takes the shell's place, and so gets the signals that are sent to it. After
    // any other, the shell has to outlive a Ctrl-C that the command survives.
    let is_simple = !command.as_encoded_bytes().iter().any(|byte| b";&|()=\n".contains(byte));
    let start = if is_simple { "exec " } else { "trap : INT QUIT; " };
    let mut shell = shell(&OsString::from_iter([start.as_ref(), command, " \"$@\"".as_ref()]));
    shell.arg("sh").arg(file);
    shell
}

/// Asks a child process to end.
pub(crate) fn terminate(process: u32) {
    if let Some(process) = i32::try_from(process).ok().and_then(Pid::from_raw) {
        let _ = rustix::process::kill_process(process, Signal::TERM);
    }
}

pub(crate) fn is_running(process: u32) -> bool {
    let process = i32::try_from(process).ok().and_then(Pid::from_raw);
    process.is_some_and(|it| rustix::process::test_kill_process(it) != Err(Errno::SRCH))
}

pub(crate) fn disable_core_dumps() {
    let maximum = rustix::process::getrlimit(Resource::Core).maximum;
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum });
    // Linux ignores that limit when it pipes core dumps to a program.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// Starts a thread that, on a terminating signal, runs `clean_up` and then dies by the signal
/// while it still holds what `clean_up` returned.
pub(crate) fn on_termination<T: 'static>(clean_up: fn() -> T) -> io::Result<()> {
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            if CHILD_HAS_KEYS.load(Ordering::SeqCst) && is_from_keyboard(&signal) {
                IS_CAUGHT.store(false, Ordering::SeqCst);
                continue;
            }
            let _held = clean_up();
            die_by(signal.si_signo);
        }
    })?;
    // The handlers come after the thread, so that no signal is caught with nothing to act on it.
    WATCHER.get_or_init(|| handle);
    TERMINATING.into_iter().try_for_each(catch)
}

/// A signal that is ignored stays so, or `nohup` would not work.
fn catch(signal: i32) -> io::Result<()> {
    let Some(watcher) = WATCHER.get().filter(|_| !ffi::is_ignored(signal)) else { return Ok(()) };
    // The flag comes first, so that it is set by the time that the thread may clear it.
    signal_hook::flag::register(signal, Arc::clone(&IS_CAUGHT))?;
    watcher.add_signal(signal)
}

/// Extends [`on_termination`] to the rarer signals that end a process, for a run that has
/// plaintext to remove.
pub(crate) fn catch_every_termination() {
    use libc::{SIGABRT, SIGALRM, SIGPROF, SIGSYS, SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
    let signals =
        [SIGABRT, SIGALRM, SIGPROF, SIGSYS, SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU];
    #[cfg(target_os = "linux")]
    let signals = (signals.into_iter().chain([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]))
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    for signal in signals {
        let _ = catch(signal);
    }
}

/// While the result lives, Ctrl-C and Ctrl-\ are the child's business. In some editors they only
/// cancel a command.
pub(crate) fn leave_keys_to_child() -> impl Sized {
    struct Lent;
    impl Drop for Lent {
        fn drop(&mut self) {
            CHILD_HAS_KEYS.store(false, Ordering::SeqCst);
        }
    }
    CHILD_HAS_KEYS.store(true, Ordering::SeqCst);
    Lent
}

/// Only Linux says whether the terminal or `kill` has sent a signal.
fn is_from_keyboard(signal: &libc::siginfo_t) -> bool {
    let is_from_process = cfg!(target_os = "linux") && signal.si_code <= 0;
    matches!(signal.si_signo, libc::SIGINT | libc::SIGQUIT) && !is_from_process
}

/// Never returns once a signal has been caught. Ctrl-C also ends plugins and producers, and the
/// failure that follows must not end the process first, or a shell's loop would go on.
pub(crate) fn yield_to_signal() {
    while IS_CAUGHT.load(Ordering::SeqCst) {
        std::thread::park_timeout(Duration::from_millis(10));
    }
}

/// Makes a write past `ulimit -f` fail like any other. Unlike ignoring the signal, a handler
/// is not passed on to child processes.
pub(crate) fn survive_file_size_limit() {
    let _ = signal_hook::flag::register(libc::SIGXFSZ, Arc::default());
}

pub(crate) fn die_by_closed_pipe() -> ! {
    die_by(libc::SIGPIPE)
}

fn die_by(signal: i32) -> ! {
    // The first process of a container cannot die by its own signal, and signal-hook would abort it.
    if std::process::id() != 1 {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(128 + signal)
}
