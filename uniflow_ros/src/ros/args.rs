//! Requests that carry arguments as text.
//!
//! r2r gives an empty string for text that is not UTF-8, such as a C++ client's Latin-1. Empty
//! arguments are valid, so the task would run with its defaults. [`Strict`] tells the two apart.

use r2r::uniflow_msgs::action::RunTask::SendGoal;
use r2r::uniflow_msgs::msg::Post;
use r2r::uniflow_msgs::srv::{Command, PostEvent, StartTask};
use r2r::{WrappedServiceTypeSupport, WrappedTypesupport};
use r2r_rcl::{rosidl_message_type_support_t, rosidl_service_type_support_t};
use serde::{Deserialize, Serialize};
use uniflow_value::{Args, Refusal, code};

/// Stands for text that could not be read. No ROS string can hold it.
const UNREADABLE: &str = "\0";

/// Reads the arguments of a [`Strict`] request.
pub(crate) fn parse(text: &str) -> Result<Args, Refusal> {
    match text {
        UNREADABLE => Err(Refusal::new(
            code::BAD_ARGUMENT,
            "the arguments are not UTF-8",
        )),
        _ => uniflow_file::parse_args(text),
    }
}

/// The same message or service, except that unreadable arguments are marked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Strict<T>(pub T);

/// A message with arguments.
pub(crate) trait Carrier: WrappedTypesupport {
    /// The text as r2r has read it, and how many bytes were sent.
    fn args(&mut self, native: &Self::CStruct) -> (&mut String, usize);
}

macro_rules! carriers {
    ($($message:ty: $($field:ident).+,)*) => {$(
        impl Carrier for $message {
            fn args(&mut self, native: &Self::CStruct) -> (&mut String, usize) {
                (&mut self.$($field).+, native.$($field).+.size)
            }
        }
    )*};
}

carriers! {
    StartTask::Request: args,
    Command::Request: args,
    SendGoal::Request: goal.args,
    PostEvent::Request: payload,
    Post: payload,
}

impl<M: Carrier> WrappedTypesupport for Strict<M> {
    type CStruct = M::CStruct;

    fn from_native(native: &M::CStruct) -> Self {
        let mut message = M::from_native(native);
        let (text, sent) = message.args(native);
        if text.len() != sent {
            *text = UNREADABLE.into();
        }
        Strict(message)
    }

    fn get_ts() -> &'static rosidl_message_type_support_t {
        M::get_ts()
    }

    fn create_msg() -> *mut M::CStruct {
        M::create_msg()
    }

    fn destroy_msg(native: *mut M::CStruct) {
        M::destroy_msg(native);
    }

    fn copy_to_native(&self, native: &mut M::CStruct) {
        self.0.copy_to_native(native);
    }
}

impl<S: WrappedServiceTypeSupport<Request: Carrier>> WrappedServiceTypeSupport for Strict<S> {
    type Request = Strict<S::Request>;
    type Response = S::Response;

    fn get_ts() -> &'static rosidl_service_type_support_t {
        S::get_ts()
    }
}
