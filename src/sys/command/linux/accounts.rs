//! The numbers of users and groups, including those of a directory service.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

/// The record of a group lists all its members.
const MAX_RECORD_LEN: usize = 16 << 20;
const MAX_NAME_LEN: usize = 256;
const MAX_CACHED: usize = 4096;

type Cache = Mutex<BTreeMap<CString, Option<u32>>>;
/// `getpwnam_r` or `getgrnam_r`.
type Lookup<T> =
    unsafe extern "C" fn(*const c_char, *mut T, *mut c_char, usize, *mut *mut T) -> c_int;

pub(crate) fn user_number(name: &[u8]) -> Option<u32> {
    static CACHE: Cache = Mutex::new(BTreeMap::new());
    cached(&CACHE, name, |name| look_up(libc::getpwnam_r, name, |user| user.pw_uid))
}

pub(crate) fn group_number(name: &[u8]) -> Option<u32> {
    static CACHE: Cache = Mutex::new(BTreeMap::new());
    cached(&CACHE, name, |name| look_up(libc::getgrnam_r, name, |group| group.gr_gid))
}

fn cached(cache: &Cache, name: &[u8], find: impl Fn(&CString) -> Option<u32>) -> Option<u32> {
    let name = CString::new(name).ok().filter(|_| name.len() <= MAX_NAME_LEN)?;
    let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
    if cache.len() == MAX_CACHED {
        cache.clear();
    }
    *cache.entry(name).or_insert_with_key(find)
}

fn look_up<T>(call: Lookup<T>, name: &CString, number: fn(&T) -> u32) -> Option<u32> {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    consult_only_files();
    let mut strings: Vec<c_char> = vec![0; 4096];
    loop {
        let (mut record, mut found) = (MaybeUninit::<T>::uninit(), std::ptr::null_mut());
        let (room, len) = (strings.as_mut_ptr(), strings.len());
        // SAFETY: `name` ends in a zero, the other pointers are valid for writes, and `room` has
        // `len` bytes.
        match unsafe { call(name.as_ptr(), record.as_mut_ptr(), room, len, &raw mut found) } {
            // SAFETY: after a success, `found` is null or points to `record`, which has been filled.
            0 => return unsafe { found.as_ref() }.map(number),
            libc::ERANGE if len < MAX_RECORD_LEN => strings.resize(4 * len, 0),
            _ => return None,
        }
    }
}

/// A static glibc would load this system's modules for other sources of accounts, and those of
/// another version of glibc can crash it. The code that reads `/etc/passwd` and `/etc/group` is built in.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn consult_only_files() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        for database in [c"passwd", c"group"] {
            // SAFETY: both strings end in a zero and live for ever, and no lookup has started yet.
            unsafe { __nss_configure_lookup(database.as_ptr(), c"files".as_ptr()) };
        }
    });
}
