//! How processes start and end: shells, signals and core dumps.

use std::ffi::OsStr;
use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit};

use super::ffi;
pub(crate) use super::ffi::BlockedSignals;

const TERMINATING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

static IS_CAUGHT: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub(crate) fn shell(command: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command);
    shell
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
    let mut signals = signal_hook::iterator::Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _held = clean_up();
            die_by(signal);
        }
    })?;
    // The handlers come after the thread, so that no signal is caught with nothing to act on it.
    // A signal that is ignored stays so, or `nohup` would not work.
    TERMINATING.into_iter().filter(|&signal| !ffi::is_ignored(signal)).try_for_each(|signal| {
        handle.add_signal(signal)?;
        signal_hook::flag::register(signal, Arc::clone(&IS_CAUGHT)).map(drop)
    })
}

/// Never returns once a signal has been caught. Ctrl-C also ends plugins and producers, and the
/// failure that follows must not end the process first, or a shell's loop would go on.
pub(crate) fn yield_to_signal() {
    while IS_CAUGHT.load(Ordering::SeqCst) {
        std::thread::park();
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
