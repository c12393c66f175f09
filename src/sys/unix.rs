//! System calls on Unix. Outside the cipher backends, this is the only `unsafe` code.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, Rlimit};

use super::Access;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;

/// What makes two names the same file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    Inode { device: u64, number: u64 },
    Disk(u64),
}

impl FileId {
    /// A terminal, a socket or /dev/null has none, since it may well be both input and output.
    pub fn of(metadata: &Metadata, _path: Option<&Path>) -> Option<Self> {
        let kind = metadata.file_type();
        if kind.is_block_device() {
            return Some(Self::Disk(metadata.rdev()));
        }
        let (device, number) = (metadata.dev(), metadata.ino());
        (kind.is_file() || kind.is_dir() || kind.is_fifo())
            .then_some(Self::Inode { device, number })
    }
}

pub(crate) fn is_disk(metadata: &Metadata) -> bool {
    metadata.file_type().is_block_device()
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// When the file's inode last changed. Unlike the modification time, no program can set it back.
pub(crate) fn change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

pub(crate) fn file_size(mut file: &File) -> io::Result<u64> {
    let metadata = file.metadata()?;
    if is_disk(&metadata) { file.seek(SeekFrom::End(0)) } else { Ok(metadata.len()) }
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub(crate) fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// A bad sector, or a block whose checksum the file system rejects.
pub(crate) fn is_media_error(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EIO | libc::EBADMSG))
}

pub(crate) fn new_file_options(access: Access) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(if access == Access::Owner { 0o600 } else { 0o666 });
    options
}

pub(crate) fn others_can_read(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o044 != 0)
}

/// Gives `file` the owner and the mode of `original`.
pub(crate) fn copy_access(original: &Metadata, file: &File) -> io::Result<()> {
    // Only root can give a file away; others can at least keep its group.
    let _ = std::os::unix::fs::fchown(file, Some(original.uid()), Some(original.gid()))
        .or_else(|_| std::os::unix::fs::fchown(file, None, Some(original.gid())));
    match file.metadata()?.permissions() == original.permissions() {
        true => Ok(()),
        false => file.set_permissions(original.permissions()),
    }
}

/// Syncs what can be synced: a pipe or a terminal cannot, nor can folders on some file systems.
pub(crate) fn sync_if_possible(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(libc::EINVAL | libc::ENOTSUP | libc::ENOTTY)
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    sync_if_possible(&File::open(path)?)
}

/// Collects the write errors that a network file system saves for `close`, which `Drop` ignores.
pub(crate) fn check_close(file: &File) -> io::Result<()> {
    let copy = std::os::fd::IntoRawFd::into_raw_fd(file.try_clone()?);
    // SAFETY: `copy` was just made, and nothing else owns or uses it.
    if unsafe { libc::close(copy) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

static CLOSED_AT_START: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

/// Rust's runtime reopens a closed stdin or stdout on /dev/null, where a backup would vanish with
/// no error. This runs before it does.
#[cfg(all(target_os = "linux", feature = "cli"))]
#[used]
// SAFETY: the section holds C functions to call before `main`, and this one needs no runtime.
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED: extern "C" fn() = {
    extern "C" fn note_closed() {
        for (descriptor, closed) in (0..).zip(&CLOSED_AT_START) {
            // SAFETY: `fcntl` takes any number, and this command touches no memory.
            closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Ordering::Relaxed);
        }
    }
    note_closed
};

fn check_open_at_start(descriptor: i32) -> io::Result<()> {
    match CLOSED_AT_START.get(descriptor as usize) {
        Some(closed) if closed.load(Ordering::Relaxed) => {
            Err(io::Error::from_raw_os_error(libc::EBADF))
        }
        _ => Ok(()),
    }
}

/// Standard input, without the buffer that would keep copies of secrets.
pub(crate) fn stdin() -> io::Result<File> {
    check_open_at_start(0)?;
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn stdout() -> io::Result<File> {
    check_open_at_start(1)?;
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn child_output(pipe: std::process::ChildStdout) -> File {
    OwnedFd::from(pipe).into()
}

/// A copy of a descriptor that the parent process passed in.
pub(crate) fn inherited(descriptor: i32) -> io::Result<File> {
    check_open_at_start(descriptor)?;
    // SAFETY: `fcntl` takes any number, and these two commands touch no memory.
    let flags = unsafe { libc::fcntl(descriptor, libc::F_GETFD) };
    // One that closes on exec cannot have been inherited: it is a file that this process opened.
    if flags < 0 || flags & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: as above.
    match unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: `copy` was just made, and nothing else owns it.
        copy => Ok(unsafe { File::from_raw_fd(copy) }),
    }
}

/// The descriptor that `path` names, if it is one like /dev/stdout or /dev/fd/3.
pub(crate) fn descriptor_named(path: &Path) -> Option<i32> {
    match path.to_str()? {
        "/dev/stdout" => Some(1),
        "/dev/stderr" => Some(2),
        path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?.parse().ok(),
    }
}

/// Waits up to `timeout` for a read to be possible. A failure is left for that read to report.
pub(crate) fn wait_readable(file: &File, timeout: Duration) -> bool {
    poll(file, PollFlags::IN, Timespec::try_from(timeout).ok())
}

pub(crate) fn wait_writable(file: &File) {
    poll(file, PollFlags::OUT, None);
}

fn poll(file: &File, events: PollFlags, timeout: Option<Timespec>) -> bool {
    rustix::event::poll(&mut [PollFd::new(file, events)], timeout.as_ref()) != Ok(0)
}

pub(crate) fn shell(command: &OsStr) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command);
    shell
}

pub(crate) fn disable_core_dumps() {
    let maximum = rustix::process::getrlimit(Resource::Core).maximum;
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum });
    // Linux ignores that limit when it pipes core dumps to a program.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// The controlling terminal, and the settings that it was found with.
///
/// This goes through libc: rustix asks with `TCGETS2`, which QEMU's user mode lacks.
pub(crate) struct Terminal {
    pub file: File,
    original: libc::termios,
}

impl Terminal {
    pub fn open() -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open("/dev/tty")?;
        let mut original = MaybeUninit::<libc::termios>::zeroed();
        // SAFETY: `original` is valid for writes and, being zeroed integers, initialized either way.
        let (status, original) = unsafe {
            (libc::tcgetattr(file.as_raw_fd(), original.as_mut_ptr()), original.assume_init())
        };
        if status == 0 { Ok(Self { file, original }) } else { Err(io::Error::last_os_error()) }
    }

    /// Turns off echo, and the line editing that would cut a long line short.
    pub fn hide_input(&self) -> io::Result<()> {
        let mut hidden = self.original;
        hidden.c_lflag &= !(libc::ECHO | libc::ECHONL | libc::ICANON);
        hidden.c_cc[libc::VMIN] = 1;
        hidden.c_cc[libc::VTIME] = 0;
        // After Ctrl-Z the shell would turn echo back on, and `fg` would leave it so.
        hidden.c_cc[libc::VSUSP] = libc::_POSIX_VDISABLE;
        self.apply(&hidden)
    }

    pub fn restore(&self) {
        let _ = self.apply(&self.original);
    }

    fn apply(&self, settings: &libc::termios) -> io::Result<()> {
        // SAFETY: the call only reads `settings`.
        let status = unsafe { libc::tcsetattr(self.file.as_raw_fd(), libc::TCSANOW, settings) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(feature = "cli")]
pub(crate) use signals::*;

#[cfg(feature = "cli")]
mod signals {
    use super::{MaybeUninit, io};

    const TERMINATING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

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
        // Only now, so that no signal is caught with no thread to act on it. `nohup` must still work.
        TERMINATING
            .into_iter()
            .filter(|&signal| !is_ignored(signal))
            .try_for_each(|signal| handle.add_signal(signal))
    }

    fn is_ignored(signal: i32) -> bool {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: with no new action this only writes the current one to `action`, which is valid
        // for writes and, being zeroed, initialized either way.
        unsafe {
            libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction == libc::SIG_IGN
        }
    }

    /// Holds signals back from this thread while `work` runs.
    pub(crate) fn without_signals<T>(work: impl FnOnce() -> T) -> T {
        let [mut all, mut before] = [MaybeUninit::<libc::sigset_t>::zeroed(); 2];
        // SAFETY: both sets are valid for writes, and `all` is filled before it is read.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        }
        let result = work();
        // SAFETY: `before` was filled by the call above.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
        result
    }

    /// Makes a write past `ulimit -f` fail like any other. Unlike ignoring the signal, a handler
    /// is not passed on to child processes.
    pub(crate) fn survive_file_size_limit() {
        let _ = signal_hook::flag::register(libc::SIGXFSZ, std::sync::Arc::default());
    }

    pub(crate) fn die_by_closed_pipe() -> ! {
        die_by(libc::SIGPIPE)
    }

    fn die_by(signal: i32) -> ! {
        // SAFETY: restoring the default action and raising a signal touch no memory.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        // Reached if the signal is blocked, or this is the first process of a container.
        std::process::exit(128 + signal)
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs;

    use rustix::fs::{AtFlags, CWD, FallocateFlags};

    use super::{Access, AsRawFd, File, MaybeUninit, OpenOptionsExt, Path, io};

    const HUGE_PAGE_LEN: usize = 2 << 20;
    /// The most that an unprivileged process gets by default.
    const PIPE_LEN: usize = 1 << 20;

    /// A file in `folder` that has no name, and so vanishes however the process ends.
    pub(crate) fn create_unnamed(folder: &Path, access: Access) -> Option<File> {
        let file =
            super::new_file_options(access).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        // Naming it later takes /proc.
        fs::symlink_metadata(proc_path(&file)).is_ok().then_some(file)
    }

    /// Names such a file. It fails if the name is taken.
    pub(crate) fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, proc_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn proc_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    /// Allocates blocks ahead of the writes, where that makes them faster. Elsewhere it would
    /// slow them (tmpfs) or turn compression off (Btrfs). A failure is left for them to report.
    pub(crate) fn reserve(file: &File, len: u64) {
        const EXT4: i128 = 0xef53;
        const XFS: i128 = 0x5846_5342;
        if rustix::fs::fstatfs(file)
            .is_ok_and(|system| matches!(i128::from(system.f_type), EXT4 | XFS))
        {
            let _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, len);
        }
    }

    pub(crate) fn grow_pipe(pipe: &File) {
        if rustix::pipe::fcntl_getpipe_size(pipe).is_ok_and(|len| len < PIPE_LEN) {
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_LEN);
        }
    }

    /// Argon2 jumps all over its memory, so small pages would have it wait on the TLB.
    pub(crate) fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % HUGE_PAGE_LEN;
        let len = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE_LEN * HUGE_PAGE_LEN;
        if len > 0 {
            // SAFETY: the range lies within `memory`, and this advice does not change its contents.
            let _ = unsafe {
                rustix::mm::madvise(
                    start.add(skipped).cast(),
                    len,
                    rustix::mm::Advice::LinuxHugepage,
                )
            };
        }
    }

    /// Sets or removes an extended attribute, if the file system has them.
    pub(crate) fn set_attribute(file: &File, name: &str, value: Option<&[u8]>) {
        let _ = match value {
            Some(value) => {
                rustix::fs::fsetxattr(file, name, value, rustix::fs::XattrFlags::empty())
            }
            None => rustix::fs::fremovexattr(file, name),
        };
    }

    pub(crate) fn has_attribute(file: &File, name: &str, value: &[u8]) -> bool {
        let mut found = vec![0; value.len()];
        rustix::fs::fgetxattr(file, name, &mut found[..]) == Ok(value.len()) && found == value
    }

    pub(crate) fn cpu_name() -> Option<String> {
        let info = fs::read_to_string("/proc/cpuinfo").ok()?;
        let line = info.lines().find(|line| line.starts_with("model name"))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    }
}
