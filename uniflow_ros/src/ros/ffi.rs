//! The only `unsafe` code of the node: what it needs from the C libraries and r2r does not give.
//!
//! rcl says who sent each message and when, but r2r discards that and keeps its handles private.
//! So this file defines the two rcl functions with which r2r takes a message. The linker prefers
//! these definitions to those in the shared library. Each does what the original does, and leaves
//! the [`Stamp`] for [`Stamped`](super::stamp::Stamped), which r2r calls next on the same thread.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, OsStr, c_void};
use std::sync::LazyLock;

use r2r_rcl::{
    RCL_RET_OK, rcl_ret_t, rcl_service_t, rcl_subscription_t, rcl_take_request_with_info,
    rmw_get_implementation_identifier, rmw_message_info_t, rmw_request_id_t, rmw_service_info_t,
    rmw_subscription_allocation_t,
};

use super::stamp::Stamp;

thread_local! {
    static LAST_TAKEN: Cell<Option<Stamp>> = const { Cell::new(None) };
}

/// The stamp of the message that this thread has just taken from rcl.
pub(super) fn last_taken() -> Option<Stamp> {
    LAST_TAKEN.take()
}

/// # Safety
///
/// As for rcl's function of this name: all three pointers are valid.
#[unsafe(no_mangle)]
unsafe extern "C" fn rcl_take_request(
    service: *const rcl_service_t,
    request_id: *mut rmw_request_id_t,
    request: *mut c_void,
) -> rcl_ret_t {
    // SAFETY: The struct holds only integers, for which zero is valid.
    let mut info: rmw_service_info_t = unsafe { std::mem::zeroed() };
    // SAFETY: The caller's pointers are passed on unchanged, and `info` outlives the call.
    let status = unsafe { rcl_take_request_with_info(service, &mut info, request) };
    // SAFETY: The caller gives room for one id, which need not be initialised.
    unsafe { request_id.write(info.request_id) };
    let sender = info.request_id.writer_guid.map(|byte| byte as _);
    let is_taken = status == RCL_RET_OK as rcl_ret_t;
    LAST_TAKEN.set(is_taken.then(|| Stamp::now(&sender, info.source_timestamp)));
    status
}

type Take = unsafe extern "C" fn(
    *const rcl_subscription_t,
    *mut c_void,
    *mut rmw_message_info_t,
    *mut rmw_subscription_allocation_t,
) -> rcl_ret_t;

/// The build fails here if a ROS distribution changes the signature.
const _: Take = r2r_rcl::rcl_take;

/// The `rcl_take` of the shared library.
static ORIGINAL_TAKE: LazyLock<Take> = LazyLock::new(|| {
    // SAFETY: The name ends in a NUL.
    let address = unsafe { libc::dlsym(libc::RTLD_NEXT, c"rcl_take".as_ptr()) };
    assert!(!address.is_null(), "rcl is linked as a shared library");
    // SAFETY: It is the address of a function whose signature is checked above.
    unsafe { std::mem::transmute::<*mut c_void, Take>(address) }
});

/// # Safety
///
/// As for rcl's function of this name: the first two pointers are valid, and the others valid or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn rcl_take(
    subscription: *const rcl_subscription_t,
    message: *mut c_void,
    info: *mut rmw_message_info_t,
    allocation: *mut rmw_subscription_allocation_t,
) -> rcl_ret_t {
    // SAFETY: The caller's pointers are passed on unchanged.
    let status = unsafe { ORIGINAL_TAKE(subscription, message, info, allocation) };
    LAST_TAKEN.set(None);
    if status == RCL_RET_OK as rcl_ret_t && !info.is_null() {
        // SAFETY: `info` is valid, and rcl has filled it in.
        let info = unsafe { &*info };
        LAST_TAKEN.set(Some(Stamp::now(
            &info.publisher_gid.data,
            info.source_timestamp,
        )));
    }
    status
}

/// The name of the middleware that ROS uses, such as `rmw_fastrtps_cpp`. Empty if none loads.
pub(super) fn middleware() -> String {
    // SAFETY: The function takes nothing, and may be called before ROS is initialised.
    let name = unsafe { rmw_get_implementation_identifier() };
    if name.is_null() {
        return String::new();
    }
    // SAFETY: A name that is not null is a static C string.
    unsafe { CStr::from_ptr(name) }.to_string_lossy().into()
}

/// Sets an environment variable. Only for start-up, before the node has started any thread.
pub(super) fn set_env(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: No other thread reads the environment yet, which `crate::main` asks of its caller too.
    unsafe { std::env::set_var(name, value) }
}

/// Removes an environment variable. Only for start-up, as [`set_env`] is.
pub(super) fn remove_env(name: &str) {
    // SAFETY: As in `set_env`.
    unsafe { std::env::remove_var(name) }
}
