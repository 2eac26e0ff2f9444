//! Makes ROS messages from JSON. Left to itself, r2r ignores a misspelt field and panics on an
//! array of the wrong length, in some places while it holds a lock.

use std::panic::{AssertUnwindSafe, catch_unwind};

use r2r::{NativeMsg, WrappedNativeMsgUntyped, WrappedTypesupport};
use serde_json::Value as Json;
use uniflow_value::suggest;

/// The message with these fields. The others keep their defaults.
pub(crate) fn typed<M: WrappedTypesupport + 'static>(fields: &Json) -> Result<M, String> {
    let message = M::deserialize(fields).map_err(|error| error.to_string())?;
    guarded(|| drop(NativeMsg::from(&message)))?;
    all_used(fields, &to_json(&message))?;
    Ok(message)
}

/// Checks that `fields` fit the message type `name`, and gives the whole message.
pub(crate) fn untyped(name: &str, fields: &Json) -> Result<Json, String> {
    let whole = guarded(|| {
        let message = WrappedNativeMsgUntyped::new_from(name)?;
        message.from_json(fields.clone())?;
        message.to_json()
    });
    let whole = whole?.map_err(|error| error.to_string())?;
    all_used(fields, &whole)?;
    Ok(whole)
}

/// NaN and the infinities become null.
pub(crate) fn to_json(message: &impl serde::Serialize) -> Json {
    serde_json::to_value(message).expect("a message has only named fields")
}

fn guarded<T>(convert: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(convert)).map_err(|panic| {
        let cause = panic
            .downcast_ref::<String>()
            .and_then(|text| text.lines().next());
        cause.unwrap_or("a value does not fit its field").to_owned()
    })
}

/// Fails on a field of `given` that `whole` lacks, or that overflowed its type.
fn all_used(given: &Json, whole: &Json) -> Result<(), String> {
    match (given, whole) {
        (Json::Object(given), Json::Object(whole)) => given.iter().try_for_each(|(name, value)| {
            let hint = || suggest(name, whole.keys().map(String::as_str));
            let field = whole
                .get(name)
                .ok_or_else(|| format!("there is no field `{name}`; {}", hint()))?;
            all_used(value, field)
        }),
        (Json::Array(given), Json::Array(whole)) => given
            .iter()
            .zip(whole)
            .try_for_each(|(value, item)| all_used(value, item)),
        (_, Json::Null) => Err(format!("{given} is too large for its field")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use r2r::geometry_msgs::msg::{Point32, PoseWithCovariance};
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_that_are_left_out_keep_their_defaults() {
        let given = json!({"pose": {"position": {"x": 2}}});
        let pose = typed::<PoseWithCovariance>(&given).unwrap().pose;
        assert_eq!((pose.position.x, pose.orientation.w), (2.0, 1.0));
    }

    #[test]
    fn what_does_not_fit_is_an_error_that_names_the_cause() {
        for (given, cause) in [
            (json!({"pose": {"positon": {}}}), "did you mean `position`"),
            (
                json!({"covariance": [1, 2]}),
                "covariance is fixed size of 36",
            ),
            (json!({"pose": {"position": {"x": "far"}}}), "expected f64"),
        ] {
            let error = typed::<PoseWithCovariance>(&given).unwrap_err();
            assert!(error.contains(cause), "{error}");
            let error = untyped("geometry_msgs/msg/PoseWithCovariance", &given).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
        assert!(
            typed::<Point32>(&json!({"x": 1e300}))
                .unwrap_err()
                .contains("too large")
        );
        assert!(untyped("std_msgs/msg/String", &json!({"data": "a\0b"})).is_err());
    }
}
