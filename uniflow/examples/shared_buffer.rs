//! Two flows take turns writing one buffer. They share a thread, so there is no lock.

use uniflow::prelude::*;

struct Writer {
    word: &'static str,
    is_first: bool,
    buffer: Signal<Vec<&'static str>>,
}

struct Write {
    times: usize,
}

impl Task for Write {
    type Flow = Writer;

    fn entry(&mut self, cx: &mut Cx<Writer>) -> Step<Self> {
        let my_turn = cx.flow.buffer.with(Vec::len).is_multiple_of(2) == cx.flow.is_first;
        if my_turn { next(Self::append) } else { wait() }
    }
}

impl Write {
    fn append(&mut self, cx: &mut Cx<Writer>) -> Step<Self> {
        cx.flow.buffer.update(|buffer| buffer.push(cx.flow.word));
        self.times -= 1;
        if self.times == 0 {
            done()
        } else {
            next(Self::entry)
        }
    }
}

fn main() -> Result<(), uniflow::Refusal> {
    let mut pump = Pump::new();
    let buffer = Signal::default();
    for (word, is_first) in [("pong", false), ("ping", true)] {
        let writer = pump.add(
            word,
            Writer {
                word,
                is_first,
                buffer: buffer.clone(),
            },
        );
        pump.start(&writer, Write { times: 3 })?;
    }
    pump.run_until_idle();
    drop(pump);

    assert_eq!(buffer.get(), ["ping", "pong"].repeat(3));
    println!("in order: {}", buffer.get().join(" "));
    Ok(())
}
