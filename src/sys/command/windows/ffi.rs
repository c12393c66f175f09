//! Safe wrappers for the Windows calls that the standard library lacks.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::windows::io::{
    AsRawHandle, FromRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle,
};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{LocalFree, WAIT_TIMEOUT};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidA, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
    SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, PSECURITY_DESCRIPTOR, SetKernelObjectSecurity,
    TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_ID_INFO, FILE_INFO_BY_HANDLE_CLASS, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE, FILE_STANDARD_INFO, FileBasicInfo, FileIdInfo, FileStandardInfo,
    GetFileInformationByHandleEx, GetFileType, GetFinalPathNameByHandleW, READ_CONTROL, ReOpenFile,
    WRITE_DAC,
};
use windows_sys::Win32::System::Console::{
    GetConsoleMode, ReadConsoleW, SetConsoleCtrlHandler, SetConsoleMode,
};
use windows_sys::Win32::System::IO::DeviceIoControl;
use windows_sys::Win32::System::Ioctl::FSCTL_SET_SPARSE;
use windows_sys::Win32::System::Pipes::PeekNamedPipe;
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, OpenProcessToken, PROCESS_SYNCHRONIZE, WaitForSingleObject,
};
use windows_sys::core::BOOL;

const SHARE_ALL: u32 = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

fn checked(result: BOOL) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn file_type(file: &File) -> u32 {
    // SAFETY: the handle is open, and the call touches no memory.
    unsafe { GetFileType(file.as_raw_handle()) }
}

/// # Safety
/// `T` must be the structure that `class` fills.
unsafe fn information<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let (mut found, len) = (T::default(), size_of::<T>() as u32);
    // SAFETY: the handle is open, `found` has room for `len` bytes, and the caller vouches for its type.
    checked(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut found).cast(), len)
    })?;
    Ok(found)
}

/// The serial number of the volume, and the file's number on it.
pub(super) fn file_number(file: &File) -> io::Result<(u64, [u8; 16])> {
    // SAFETY: this is the structure of that class.
    let found: FILE_ID_INFO = unsafe { information(file, FileIdInfo) }?;
    Ok((found.VolumeSerialNumber, found.FileId.Identifier))
}

pub(super) fn link_count(file: &File) -> io::Result<u32> {
    // SAFETY: this is the structure of that class.
    Ok(unsafe { information::<FILE_STANDARD_INFO>(file, FileStandardInfo) }?.NumberOfLinks)
}

pub(super) fn change_time(file: &File) -> io::Result<i64> {
    // SAFETY: this is the structure of that class.
    Ok(unsafe { information::<FILE_BASIC_INFO>(file, FileBasicInfo) }?.ChangeTime)
}

pub(super) fn set_sparse(file: &File) -> io::Result<()> {
    let (handle, mut len) = (file.as_raw_handle(), 0);
    // SAFETY: the handle is open and not overlapped, this request takes no buffers, and `len` is writable.
    checked(unsafe {
        DeviceIoControl(
            handle,
            FSCTL_SET_SPARSE,
            null(),
            0,
            null_mut(),
            0,
            &raw mut len,
            null_mut(),
        )
    })
}

pub(super) fn final_path(file: &File, form: u32) -> io::Result<Vec<u16>> {
    const ROOM: u32 = 1 << 15;
    let mut path = vec![0; ROOM as usize];
    // SAFETY: the handle is open, and `path` has the room that is claimed.
    match unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), path.as_mut_ptr(), ROOM, form) }
    {
        0 => Err(io::Error::last_os_error()),
        ROOM.. => Err(io::ErrorKind::InvalidFilename.into()),
        len => Ok(path[..len as usize].to_vec()),
    }
}

/// Opens the same file again, whatever its name is by now.
pub(super) fn reopen(file: &File, access: u32, sharing: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is open, and the call returns a new one or the invalid value.
    let handle = unsafe {
        HandleOrInvalid::from_raw_handle(ReOpenFile(file.as_raw_handle(), access, sharing, 0))
    };
    handle.try_into().map_err(|_| io::Error::last_os_error())
}

pub(super) fn bytes_in_pipe(pipe: &File) -> io::Result<u32> {
    let mut count = 0;
    // SAFETY: the handle is open, `count` is valid for writes, and the other pointers may be null.
    checked(unsafe {
        PeekNamedPipe(pipe.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut())
    })?;
    Ok(count)
}

pub(super) fn console_mode(console: &File) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: the handle is open, and `mode` is valid for writes.
    checked(unsafe { GetConsoleMode(console.as_raw_handle(), &mut mode) })?;
    Ok(mode)
}

pub(super) fn set_console_mode(console: &File, mode: u32) -> io::Result<()> {
    // SAFETY: the handle is open, and the call touches no memory.
    checked(unsafe { SetConsoleMode(console.as_raw_handle(), mode) })
}

/// One unit of UTF-16, unless the console has no more.
pub(super) fn read_console(console: &File) -> io::Result<Option<u16>> {
    let (mut unit, mut count) = (0_u16, 0);
    // SAFETY: the handle is open, and there is room for the one unit and for the count.
    checked(unsafe {
        ReadConsoleW(console.as_raw_handle(), (&raw mut unit).cast(), 1, &mut count, null())
    })?;
    Ok((count == 1).then_some(unit))
}

/// Has `handler` run, on a thread of its own, at Ctrl-C or Ctrl-Break or when the console closes.
pub(super) fn on_console_event(handler: extern "system" fn(u32) -> BOOL) -> io::Result<()> {
    // SAFETY: the handler is a safe function of the right signature, and lives as long as the process.
    checked(unsafe { SetConsoleCtrlHandler(Some(handler), 1) })
}

pub(crate) fn is_running(process: u32) -> bool {
    // SAFETY: the call takes numbers, and returns a new handle or null.
    let handle =
        unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, process)) };
    match OwnedHandle::try_from(handle) {
        // SAFETY: the handle is open. A process that has ended is signalled.
        Ok(handle) => unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) == WAIT_TIMEOUT },
        Err(_) => io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied,
    }
}

/// The security descriptor of `file`, with only its list of who may open it (the DACL).
pub(super) fn access_list(file: &File) -> io::Result<SecurityDescriptor> {
    let (handle, mut descriptor) = (reopen(file, READ_CONTROL, SHARE_ALL)?, null_mut());
    // SAFETY: the handle is open, `descriptor` is valid for writes, and the other results may be null.
    status(unsafe {
        GetSecurityInfo(
            handle.as_raw_handle(),
            SE_FILE_OBJECT,
            DACL_SECURITY_INFORMATION,
            null_mut(),
            null_mut(),
            null_mut(),
            null_mut(),
            &raw mut descriptor,
        )
    })?;
    Ok(SecurityDescriptor(descriptor))
}

/// Gives `file` the DACL of `descriptor`, and with it whether the folder's entries are inherited.
pub(super) fn set_access_list(file: &File, descriptor: &SecurityDescriptor) -> io::Result<()> {
    let handle = reopen(file, READ_CONTROL | WRITE_DAC, SHARE_ALL)?;
    // SAFETY: the handle is open, and the descriptor is valid while it is borrowed.
    checked(unsafe {
        SetKernelObjectSecurity(handle.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor.0)
    })
}

/// One that Windows has allocated.
pub(super) struct SecurityDescriptor(PSECURITY_DESCRIPTOR);

impl SecurityDescriptor {
    /// From the Security Descriptor Definition Language.
    pub fn parse(text: &str) -> io::Result<Self> {
        let (text, mut parsed) = (Vec::from_iter(text.encode_utf16().chain([0])), null_mut());
        // SAFETY: `text` ends in a zero, `parsed` is valid for writes, and the size may be null.
        checked(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &raw mut parsed,
                null_mut(),
            )
        })?;
        Ok(Self(parsed))
    }
}

impl Drop for SecurityDescriptor {
    fn drop(&mut self) {
        // SAFETY: Windows allocated it for the caller to free, and nothing uses it afterwards.
        unsafe { LocalFree(self.0) };
    }
}

/// The security identifier of the user who runs this process, as text.
pub(super) fn user_sid() -> io::Result<String> {
    let mut token = null_mut();
    // SAFETY: the process's handle is always valid, and `token` is valid for writes.
    checked(unsafe { OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token) })?;
    // SAFETY: the call has just opened it, and nothing else owns it.
    let token = unsafe { OwnedHandle::from_raw_handle(token) };
    // A `TOKEN_USER`, and the identifier of at most 68 bytes to which it points.
    let (mut user, mut len, mut text) = ([0_u64; 16], 0, null_mut());
    let (room, user) = (size_of_val(&user) as u32, user.as_mut_ptr());
    // SAFETY: `user` is aligned and has `room` bytes, and holds a `TOKEN_USER` once the first call
    // has succeeded. The second gives a string that ends in a zero, for the caller to free.
    unsafe {
        checked(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            user.cast(),
            room,
            &raw mut len,
        ))?;
        checked(ConvertSidToStringSidA((*user.cast::<TOKEN_USER>()).User.Sid, &raw mut text))?;
        let sid = CStr::from_ptr(text.cast()).to_string_lossy().into_owned();
        LocalFree(text.cast());
        Ok(sid)
    }
}

fn status(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.cast_signed())) }
}
