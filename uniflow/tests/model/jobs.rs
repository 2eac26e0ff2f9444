//! Jobs and executors.

use crate::rig::*;
use std::collections::VecDeque;
use std::sync::{Arc, Barrier, mpsc};
use uniflow::{Executor, JobError, JobFuture, JobResult, WaitsFor};

type Work = Box<dyn FnOnce() + Send>;

/// Keeps jobs until the test runs them.
#[derive(Clone, Default)]
pub struct Shelf(Rc<RefCell<VecDeque<Work>>>);

impl Shelf {
    pub fn on(pump: &mut Pump) -> Self {
        let shelf = Self::default();
        pump.set_executor(shelf.clone());
        shelf
    }

    pub fn take(&self) -> Option<Work> {
        self.0.borrow_mut().pop_front()
    }
}

impl Executor for Shelf {
    fn execute(&self, work: Work) {
        self.0.borrow_mut().push_back(work);
    }
}

/// Submits a job, and logs what a later step reads from it.
fn reads(mut submit: impl FnMut(&Ctx) -> Job<u8> + 'static) -> Script {
    script(move |cx| {
        let job = submit(cx);
        next(move |_, cx: &mut Ctx| {
            let Some(result) = job.take() else {
                return wait();
            };
            cx.flow.push(format!("{result:?}"));
            assert!(!job.is_pending() && job.take().unwrap().is_err());
            done()
        })
    })
}

#[test]
fn a_later_step_reads_a_value_an_error_or_a_panic() {
    #[derive(Debug, thiserror::Error)]
    #[error("no reading")]
    struct NoReading(#[source] std::num::ParseIntError);

    let mut rig = Rig::with(Config::default());
    let works: [fn() -> JobResult<u8>; 3] = [
        || Ok(7),
        || Ok("".parse().map_err(NoReading)?),
        || panic!("bug"),
    ];
    for work in works {
        assert_eq!(
            rig.play(reads(move |cx| cx.job("weigh", move |_| work()))),
            Outcome::Done
        );
    }
    let results = [
        "Ok(7)",
        r#"Err(Failed("no reading: cannot parse integer from empty string"))"#,
        r#"Err(Failed("it panicked: bug"))"#,
    ];
    assert_eq!(rig.log.take(), results);
    assert_eq!(
        ["job_submitted", "job_ended", "panicked"].map(|label| rig.events(label).len()),
        [3, 3, 1]
    );
}

#[test]
fn then_passes_the_value_on_or_fails_the_run() {
    let mut rig = Rig::new();
    let check = |_: &mut Script, cx: &mut Ctx, value: u8| {
        if value == 7 && cx.passed(ms(5)) {
            done()
        } else {
            wait()
        }
    };
    assert_eq!(
        rig.play(script(move |cx| cx.job("weigh", |_| Ok(7)).then(check))),
        Outcome::Done
    );
    let outcome = rig.play(script(move |cx| {
        cx.job("weigh", |_| Err("unplugged".into())).then(check)
    }));
    assert_eq!(
        outcome.to_string(),
        "failed: job weigh: unplugged (job_failed at a.Script.entry)"
    );
}

#[test]
fn a_deadline_times_a_job_out_and_it_then_never_starts() {
    let mut rig = Rig::with(Config {
        slow_job: ms(20),
        ..manual()
    });
    let shelf = Shelf::on(&mut rig);
    let run = rig.go(reads(|cx| {
        cx.job("weigh", |_| panic!("it ran")).within(ms(30))
    }));
    rig.settle();
    assert_eq!(
        rig.info(run.id()).unwrap().waits_for,
        [WaitsFor::Job("weigh".into())]
    );
    assert_eq!((rig.finish(&run), rig.now()), (Outcome::Done, ms(30)));
    shelf.take().unwrap()();
    rig.settle();
    assert_eq!(rig.log.take(), ["Err(TimedOut)"]);
    assert_eq!(
        ["job_ended", "slow_job", "panicked"].map(|label| rig.events(label).len()),
        [1, 1, 0]
    );
}

#[test]
fn a_job_deadline_is_in_real_time_and_a_running_job_sees_the_cancel() {
    let mut rig = Rig::with(Config::default());
    rig.set_frozen(true);
    let ((began, begun), (saw, seen)) = (mpsc::channel(), mpsc::channel());
    rig.play(reads(move |cx| {
        let (began, saw) = (began.clone(), saw.clone());
        let job = cx.job("hang", move |job| {
            began.send(())?;
            saw.send((job.sleep(PATIENCE).is_err(), job.is_cancelled()))?;
            Ok(0)
        });
        begun.recv_timeout(PATIENCE).unwrap();
        job.within(ms(10))
    }));
    assert_eq!(rig.log.take(), ["Err(TimedOut)"]);
    assert_eq!(seen.recv_timeout(PATIENCE), Ok((true, true)));
}

#[test]
fn jobs_are_abandoned_visibly_by_clear_and_by_the_end_of_the_run() {
    let mut rig = Rig::new();
    let shelf = Shelf::on(&mut rig);
    let outcome = rig.play(script(|cx| {
        let first = cx.job::<()>("first", |_| panic!("it ran"));
        assert!(cx.any_job_pending());
        cx.clear_jobs();
        assert_eq!(
            (cx.any_job_pending(), first.take()),
            (false, Some(Err(JobError::Gone)))
        );
        cx.job::<()>("second", |_| panic!("it ran"));
        done()
    }));
    std::iter::from_fn(|| shelf.take()).for_each(|work| work());
    rig.settle();
    assert_eq!(outcome, Outcome::Done);
    assert_eq!(
        ["job_abandoned", "job_ended", "panicked"].map(|label| rig.events(label).len()),
        [2, 0, 0]
    );
}

#[test]
fn joining_waits_for_every_job_and_the_cap_refuses_more() {
    let mut rig = Rig::with(Config {
        jobs_per_flow: 2,
        ..manual()
    });
    let shelf = Shelf::on(&mut rig);
    let run = rig.go(script(|cx| {
        let jobs = [(); 3].map(|()| cx.job("one", |_| Ok(())));
        assert_eq!(jobs[2].take(), Some(Err(JobError::Refused)));
        join_jobs(finish)
    }));
    rig.settle();
    shelf.take().unwrap()();
    rig.settle();
    assert_eq!(run.outcome(), None);
    drop(shelf.take());
    assert_eq!(rig.finish(&run), Outcome::Done);
    assert!(rig.events("job_ended")[1].ends_with("the executor dropped it"));
    rig.go(reads(|cx| cx.job("room again", |_| Ok(0))));
    rig.settle();
    assert_eq!(rig.events("job_refused").len(), 1);
}

#[test]
fn the_pool_runs_as_many_jobs_at_once_as_it_has_threads() {
    let mut rig = Rig::with(Config {
        job_threads: 3,
        ..Config::default()
    });
    let (meeting, (tell, threads)) = (Arc::new(Barrier::new(3)), mpsc::channel());
    let run = rig.go(script(move |cx| {
        for _ in 0..9 {
            let (meeting, tell) = (meeting.clone(), tell.clone());
            cx.job("meet", move |_| {
                Ok((meeting.wait(), tell.send(std::thread::current().id())?))
            });
        }
        join_jobs(finish)
    }));
    assert!(rig.run_until(PATIENCE, |_| run.outcome().is_some()));
    assert_eq!(
        threads
            .try_iter()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        3
    );
}

#[test]
fn an_abandoned_future_is_dropped() {
    let mut rig = Rig::with(Config::default());
    let (held, dropped) = mpsc::channel::<()>();
    let mut held = Some(held);
    rig.play(reads(move |cx| {
        let held = held.take();
        let never = async move {
            let _held = held;
            std::future::pending().await
        };
        cx.job_future("never", never).within(ms(10))
    }));
    assert_eq!(
        dropped.recv_timeout(PATIENCE),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[test]
fn a_future_that_needs_tokio_runs_on_it() {
    struct Tokio(tokio::runtime::Handle);
    impl Executor for Tokio {
        fn execute(&self, work: Work) {
            self.0.spawn_blocking(work);
        }
        fn spawn(&self, future: JobFuture) {
            self.0.spawn(future);
        }
    }

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut rig = Rig::with(Config::default());
    rig.set_executor(Tokio(runtime.handle().clone()));
    rig.play(reads(|cx| {
        cx.job_future("nap", async {
            tokio::time::sleep(ms(1)).await;
            Ok(7)
        })
    }));
    assert_eq!(rig.log.take(), ["Ok(7)"]);
}
