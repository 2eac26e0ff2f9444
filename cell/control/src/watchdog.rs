//! The thread that makes the devices safe when the pump cannot.

use uniflow_drivers::Port;
use uniflow_value::Fault;

use crate::CellHandle;

/// Makes the devices safe when the pump stalls or dies. It uses real time, and never wakes the pump.
pub(crate) fn watchdog(handle: &CellHandle, port: &dyn Port, pump_ended: &flume::Receiver<()>) {
    let (limit, mut tripped) = (handle.plan.watchdog, false);
    while pump_ended.recv_timeout(limit / 4) != Err(flume::RecvTimeoutError::Disconnected) {
        let stalled = handle.pump.round_time() > limit;
        if stalled && !tripped {
            port.trip();
            let message =
                format!("the pump stalled for more than {limit:?}, so every device was stopped");
            tracing::error!("{message}");
            let _ = handle.abort(
                "cell",
                Fault::new(uniflow_value::code::PUMP_STALLED, message),
            );
            // The log is to show what the pump did last.
            handle.streams.lock().flush();
        }
        tripped = stalled;
    }
    if handle.mailbox.lock().ending.is_none() {
        port.trip();
    }
}
