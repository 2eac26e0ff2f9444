//! Checks what the cell file says of remote devices against the real message types.

use serde_json::{Value as Json, json};
use uniflow_remote::{Endpoint, Field, Publication, Subscription};
use uniflow_value::Type;

use crate::ros::clients::Server;
use crate::ros::json::untyped;

pub(super) fn not_built_in(name: &str) -> String {
    let package = name.split('/').next().unwrap_or_default();
    format!(
        "the type `{name}` is not built into this node; if it is spelt right, source its package \
         and build again with `colcon build --cmake-args -DUNIFLOW_MESSAGES={package}`"
    )
}

fn blank(name: &str) -> Result<Json, String> {
    untyped(name, &json!({})).map_err(|_| not_built_in(name))
}

fn reads(field: &Field, ty: Type, blank: &Json) -> Result<(), String> {
    let has = field.ty(blank)?;
    ty.accepts(has)
        .then_some(())
        .ok_or(format!("the field `{field}` is {has}, not {ty}"))
}

pub(super) fn subscription(signal: &Subscription) -> Result<(), String> {
    reads(&signal.field, signal.ty, &blank(&signal.message)?)
}

pub(super) fn publication(topic: &Publication) -> Result<(), String> {
    let blank = blank(&topic.message)?;
    topic
        .fields
        .keys()
        .try_for_each(|field| field.ty(&blank).map(drop))
}

pub(super) fn endpoint(task: &Endpoint, server: &dyn Server) -> Result<(), String> {
    let [request, reply] = server.blanks(&json!(task.request))?;
    for (name, field, ty) in task.arg_fields() {
        let wanted = field.ty(&request)?;
        if !wanted.accepts(ty) {
            return Err(format!(
                "`{name}` is {ty}, but the field `{field}` takes {wanted}"
            ));
        }
    }
    task.result_fields()
        .try_for_each(|(_, field, ty)| reads(&field, ty, &reply))
}
