//! Mistakes that must not compile. Each is tested beside its correction, in the same surroundings,
//! so that it cannot fail to compile for some other reason.

macro_rules! program {
    ($body:literal) => {
        concat!(
            "use uniflow::prelude::*;
            struct Axis { moves: u32, at_home: Signal<bool> }
            struct Move;
            struct Home;
            struct Grip;
            impl Task for Home {
                type Flow = Axis;
                fn entry(&mut self, _: &mut Cx<Axis>) -> Step<Self> { done() }
            }
            impl Task for Grip {
                type Flow = bool;
                fn entry(&mut self, _: &mut Cx<bool>) -> Step<Self> { done() }
            }
            impl Task for Move {
                type Flow = Axis;
                fn entry(&mut self, cx: &mut Cx<Axis>) -> Step<Self> { ",
            $body,
            " }
            }
            impl Move {
                fn to(&mut self, _: &mut Cx<Axis>, _: f64) -> Step<Self> { done() }
            }
            fn send(_: impl Send) -> Step<Move> { done() }
            fn main() {}"
        )
    };
}

macro_rules! misuse {
    ($($name:ident: $wrong:literal => $right:literal;)*) => {$(
        #[doc = concat!("```compile_fail\n", program!($wrong), "\n```\n```\n", program!($right), "\n```")]
        mod $name {}
    )*};
}

misuse! {
    going_to_a_step_of_another_task: "next(Home::entry)" => "next(Move::entry)";
    timing_out_into_another_task:
        "wait().timeout(Duration::ZERO, Home::entry)" => "wait().timeout(Duration::ZERO, Move::entry)";
    switching_to_a_task_of_another_flow: "switch(Grip)" => "switch(Home)";
    starting_a_task_on_the_wrong_flow:
        "cx.call(cx.this_flow(), Grip, Self::entry)" => "cx.call(cx.this_flow(), Home, Self::entry)";
    a_lane_with_a_task_of_another_flow: "cx.lane(Grip).ok(); done()" => "cx.lane(Home).ok(); done()";
    an_argument_of_the_wrong_type: "next_with(Self::to, true)" => "next_with(Self::to, 1.5)";
    a_missing_argument: "next(Self::to)" => "next_with(Self::to, 1.5)";
    forgetting_to_answer: "done::<Self>();" => "done::<Self>()";
    a_job_that_borrows_flow_state:
        "let n = &cx.flow.moves; cx.job(\"j\", move |_| Ok(*n + 1)); done()"
        => "let n = cx.flow.moves; cx.job(\"j\", move |_| Ok(n + 1)); done()";
    a_job_that_holds_a_signal:
        "let s = cx.flow.at_home.clone(); cx.job(\"j\", move |_| Ok(s.get())); done()"
        => "let s = cx.flow.at_home.get(); cx.job(\"j\", move |_| Ok(s)); done()";
    sending_a_flow_to_another_thread: "send(cx.this_flow().clone())" => "send(cx.remote(cx.this_flow()))";
    sending_a_pump_to_another_thread: "send(Pump::new())" => "send(Pump::new().handle())";
    running_the_pump_from_a_step: "cx.round(); done()" => "cx.stats(); done()";
}
