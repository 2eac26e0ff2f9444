//! The `remote` driver against a script, in virtual time.

mod running_on;
mod speed;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use uniflow_control::{Command, Options, Outcome, Plan, Registry, VirtualCell};
use uniflow_drivers::Rig;
use uniflow_file::Source;
use uniflow_remote::{Answer, Call, Device, Host, Outside, Remote, Script};

const CELL: &str = "
devices:
  arm:
    driver: remote
    signals:
      ready: { topic: /arm/ready, message: std_msgs/msg/Bool, type: bool }
    publish:
      - { topic: /echo, message: std_msgs/msg/Bool, fields: { data: '!arm.ready' } }
    tasks:
      look:
        service: /arm/look
        message: demo/srv/Look
        timeout: 2s
        request: { at: { y: 1 } }
        args: { x: { field: at.x, type: float, max: 10 } }
        results: { width: { field: box.width, type: float } }
      pick: { action: /arm/pick, message: demo/action/Pick, timeout: 30s }
      park: { action: /arm/park, message: demo/action/Pick, timeout: 30s, on_hold: restart }
      wave: { action: /arm/wave, message: demo/action/Pick, timeout: 30s, on_hold: finish }
";
const SECOND: Duration = Duration::from_secs(1);

fn check(file: &str) -> Result<Arc<Plan>, String> {
    let checked = Registry::default()
        .flow::<Remote>()
        .check(&Source::new("cell.yaml", file));
    checked.map_err(|report| report.to_string())
}

fn cell<O: Outside + Default + 'static>() -> (VirtualCell, Arc<O>) {
    cell_of(CELL)
}

fn cell_of<O: Outside + Default + 'static>(file: &str) -> (VirtualCell, Arc<O>) {
    let (plan, outside) = (check(file).unwrap(), Arc::<O>::default());
    let options = Options {
        services: vec![Arc::new(Host(outside.clone()))],
        ..Options::default()
    };
    (
        VirtualCell::new(plan.clone(), Rig::new(&plan.wiring), options),
        outside,
    )
}

/// Gives a command as a client does.
fn tell(cell: &mut VirtualCell, name: &str, args: &str) {
    let args = uniflow_file::parse_args(args).unwrap();
    cell.command(Command::parse(name, &args).unwrap()).unwrap();
}

/// Keeps what it is given, and answers nothing by itself.
#[derive(Default)]
struct Manual {
    device: Mutex<Option<Device>>,
    published: Mutex<Vec<Json>>,
    calls: Mutex<Vec<Call>>,
}

impl Outside for Manual {
    fn attach(&self, device: Device) {
        *self.device.lock() = Some(device);
    }

    fn publish(&self, _: &Device, _: usize, message: Json) {
        self.published.lock().push(message);
    }

    fn call(&self, call: Call) {
        self.calls.lock().push(call);
    }
}

#[test]
fn a_signal_goes_stale_when_its_publisher_stops_and_is_then_not_published() {
    let (mut cell, outside) = cell::<Manual>();
    cell.advance(SECOND);
    assert_eq!(cell.signal("arm.ready"), None);
    outside
        .device
        .lock()
        .as_ref()
        .unwrap()
        .receive(0, &json!({"data": true}));
    cell.advance(Duration::from_millis(900));
    assert_eq!(cell.signal("arm.ready"), Some(true.into()));
    assert_eq!(*outside.published.lock(), vec![json!({"data": false}); 5]);
    cell.advance(10 * SECOND);
    assert_eq!(cell.signal("arm.ready"), None);
    assert!(outside.published.lock().len() <= 6);
}

#[test]
fn a_scripted_signal_holds_until_it_is_changed() {
    let (mut cell, script) = cell::<Script>();
    script.set("arm.ready", Some(false.into())).unwrap();
    cell.advance(60 * SECOND);
    assert_eq!(script.published("/echo"), Some(json!({"data": true})));
    assert_eq!(cell.signal("arm.ready"), Some(false.into()));
    assert!(
        script
            .set("arm.redy", None)
            .unwrap_err()
            .contains("did you mean `arm.ready`")
    );
}

#[test]
fn arguments_fill_the_request_and_the_reply_gives_the_results() {
    let (mut cell, script) = cell::<Script>();
    script
        .answer(
            "arm.look",
            Answer::Reply(json!({"box": {"width": 12}})),
            SECOND,
        )
        .unwrap();
    let run = cell.run("arm.look", "x: 3").unwrap();
    assert_eq!((&run.results["width"], run.took), (&12.0.into(), SECOND));
    assert_eq!(
        cell.run("arm.look", "x: 11").unwrap_err().code,
        "out_of_range"
    );
    assert_eq!(
        script.calls("arm.look"),
        (1, json!({"at": {"x": 3.0, "y": 1}}))
    );
}

#[test]
fn a_call_that_goes_wrong_fails_with_the_cause() {
    for (answer, code, cause) in [
        (None, "timeout", "an answer from /arm/look"),
        (
            Some(Answer::Failed("its server has gone".into())),
            "device_fault",
            "has gone",
        ),
        (
            Some(Answer::Reply(json!({"success": false, "message": "dark"}))),
            "device_fault",
            "dark",
        ),
        (
            Some(Answer::Reply(json!({"box": {"width": null}}))),
            "device_fault",
            "`box.width`",
        ),
    ] {
        let (mut cell, script) = cell::<Script>();
        if let Some(answer) = answer {
            script.answer("arm.look", answer, Duration::ZERO).unwrap();
        }
        let run = cell.run("arm.look", "x: 1").unwrap();
        assert_eq!((run.outcome, &*run.code), (Outcome::Failed, code));
        assert!(run.message.contains(cause), "{}", run.message);
    }
}

#[test]
fn a_cancelled_task_ends_only_when_its_goal_has() {
    let (mut cell, outside) = cell::<Manual>();
    let started = cell.start("arm.pick", "").unwrap();
    cell.advance(SECOND);
    let call = outside.calls.lock().pop().unwrap();
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    let mut cancelled = Box::pin(call.cancelled());
    assert!(cancelled.as_mut().poll(&mut context).is_pending());

    cell.handle().cancel(started.run);
    cell.advance(SECOND);
    assert!(cancelled.as_mut().poll(&mut context).is_ready());
    assert!(started.ended.try_take().is_none());
    call.answer(Answer::Failed("the goal was cancelled".into()));
    assert_eq!(
        cell.wait(started.ended).unwrap().outcome,
        Outcome::Cancelled
    );
}

#[test]
fn a_goal_that_a_hold_cancelled_is_sent_again_only_if_the_file_says_so() {
    for (task, outcome, calls) in [
        ("arm.pick", Outcome::Failed, 1),
        ("arm.park", Outcome::Done, 2),
        ("arm.wave", Outcome::Done, 1),
    ] {
        let (mut cell, script) = cell::<Script>();
        script
            .answer(task, Answer::Reply(json!({})), 5 * SECOND)
            .unwrap();
        let started = cell.start(task, "").unwrap();
        cell.advance(SECOND);
        cell.command(Command::HoldFlow { flow: "arm".into() })
            .unwrap();
        cell.advance(60 * SECOND);
        assert_eq!(script.calls(task).0, 1);
        cell.command(Command::UnholdFlow { flow: "arm".into() })
            .unwrap();
        assert_eq!(
            (
                cell.wait(started.ended).unwrap().outcome,
                script.calls(task).0
            ),
            (outcome, calls),
            "{task}"
        );
    }
}

#[test]
fn without_ros_a_task_says_what_it_needs() {
    let run = VirtualCell::simple(check(CELL).unwrap())
        .run("arm.pick", "")
        .unwrap();
    assert!(
        run.message.contains("only from the ROS node"),
        "{}",
        run.message
    );
}

#[test]
fn mistakes_in_the_file_are_named() {
    for (right, wrong, cause) in [
        ("demo/srv/Look", "demo/Look", "write `demo/srv/Look`"),
        (
            "service: /arm/look",
            "description: x",
            "either a service or an action",
        ),
        ("timeout: 2s", "moves: false", "timeout"),
        ("max: 10", "max: 10, default: 11", "upper limit"),
        ("'!arm.ready'", "arm.redy", "ready"),
        ("wave:", "hold:", "another name"),
    ] {
        let report = check(&CELL.replace(right, wrong)).unwrap_err();
        assert!(report.contains(cause), "{report}");
    }
}
