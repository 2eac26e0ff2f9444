//! A task's write to an output.

use std::sync::Arc;

use uniflow::Signal;
use uniflow_drivers::{Command, DeviceId, Port};
use uniflow_value::Fault;

use crate::parts::Ticket;

/// What the output's watcher has found of a write.
#[derive(Clone, PartialEq)]
pub(super) enum Verdict {
    Pending,
    Given(Result<(), Fault>),
    /// There will be no read-back to judge it by, as when a later write has taken its place.
    AsTheLinkSays,
}

/// A write to an output. Dropping it withdraws it if it has not been sent, unless the value is safe.
#[must_use = "dropping a write withdraws it"]
pub struct Write {
    name: Arc<str>,
    ticket: Ticket,
    verdict: Signal<Verdict>,
    /// Where to withdraw it. A safe value never is.
    link: Option<(Arc<dyn Port>, DeviceId)>,
}

impl Write {
    pub(super) fn new(
        name: Arc<str>,
        ticket: Ticket,
        verdict: Signal<Verdict>,
        link: Option<(Arc<dyn Port>, DeviceId)>,
    ) -> Self {
        Write {
            name,
            ticket,
            verdict,
            link,
        }
    }

    /// `None` until the device has acknowledged it and reads back so, or it has failed.
    /// A waiting step is woken when it has.
    pub fn result(&self) -> Option<Result<(), Fault>> {
        let result = match self.verdict.get() {
            Verdict::Pending => return None,
            Verdict::Given(result) => result,
            Verdict::AsTheLinkSays => self.ticket.result()?,
        };
        let named = |Fault { code, message }| {
            Fault::new(
                code,
                format!("the write to `{}` failed: {message}", self.name),
            )
        };
        Some(result.map_err(named))
    }

    /// Takes it back unless it has been sent or its value is safe. Its result then has the code `stopped`.
    pub fn withdraw(&self) {
        if let Some((port, device)) = &self.link
            && !uniflow::untracked(|| self.ticket.is_finished())
        {
            // Only tasks and writes can be refused.
            let _ = port.send(*device, Command::Withdraw(self.ticket.id));
        }
    }

    /// The result of several writes: the first that failed, or else `None` until all are done.
    pub fn all(writes: &[Write]) -> Option<Result<(), Fault>> {
        let failed = writes.iter().find_map(|write| write.result()?.err());
        let are_done = || writes.iter().all(|write| write.result().is_some());
        failed.map(Err).or_else(|| are_done().then_some(Ok(())))
    }
}

impl Drop for Write {
    fn drop(&mut self) {
        self.withdraw();
    }
}
