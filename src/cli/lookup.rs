//! Name lookup in a program that has glibc linked in.

use std::ffi::{c_char, c_int};

/// Uses only the sources that are part of glibc itself, which are those of Helm's own builds. For any other in
/// nsswitch.conf it would load the system's module, and crash if that belongs to another version of glibc.
#[allow(unsafe_code)]
pub fn use_built_in_sources() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    for (database, sources) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: this is the signature in <nss.h>, both strings are terminated, and no other thread runs yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), sources.as_ptr()) };
    }
}
