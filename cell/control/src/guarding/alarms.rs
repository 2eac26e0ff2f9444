//! The standing alarms and warnings. There is at most one for each source and code.

use std::cell::RefCell;

use indexmap::IndexMap;
use uniflow_value::Fault;

use crate::plan::Own;
use crate::runtime::Core;
use crate::{Alarm, EventKind, Severity};

#[derive(Default)]
pub(crate) struct Alarms(RefCell<IndexMap<(String, String), Alarm>>);

impl Alarms {
    pub(crate) fn list(&self) -> Vec<Alarm> {
        self.0.borrow().values().cloned().collect()
    }

    pub(crate) fn is_active(&self, source: &str, code: &str) -> bool {
        let alarms = self.0.borrow();
        !alarms.is_empty()
            && alarms
                .get(&(source.into(), code.into()))
                .is_some_and(|alarm| alarm.active)
    }

    /// The oldest alarm, which is not a warning.
    pub(crate) fn oldest(&self) -> Option<Alarm> {
        self.0
            .borrow()
            .values()
            .find(|alarm| alarm.severity == Severity::Alarm)
            .cloned()
    }
}

impl Core {
    /// Raises an alarm or a warning, whose cause stands until [`alarm_gone`](Self::alarm_gone).
    /// One that stands already keeps its first cause and time.
    pub(crate) fn raise(
        &self,
        severity: Severity,
        source: &str,
        Fault { code, message }: Fault,
        step: String,
    ) {
        let first = severity == Severity::Alarm && self.alarms.oldest().is_none();
        let (source, code, time) = (source.to_owned(), code.into_owned(), self.now());
        let key = (source.clone(), code.clone());
        let mut alarms = self.alarms.0.borrow_mut();
        let event = match alarms.get_mut(&key) {
            Some(alarm) if alarm.severity == severity || alarm.severity == Severity::Alarm => {
                if alarm.active {
                    return;
                }
                (alarm.active, alarm.acknowledged) = (true, false);
                EventKind::AlarmChanged {
                    alarm: alarm.clone(),
                }
            }
            _ => {
                let alarm = Alarm {
                    severity,
                    code,
                    source,
                    step,
                    message,
                    time,
                    first,
                    active: true,
                    acknowledged: false,
                };
                // A warning has become an alarm.
                if let Some(alarm) = alarms.shift_remove(&key) {
                    self.emit(EventKind::AlarmCleared { alarm });
                }
                alarms.insert(key, alarm.clone());
                EventKind::AlarmRaised { alarm }
            }
        };
        drop(alarms);
        self.emit(event);
        self.show_alarms();
    }

    /// The cause has gone: a warning goes with it, and an alarm can now be reset.
    pub(crate) fn alarm_gone(&self, source: &str, code: &str) {
        if self.alarms.is_active(source, code) {
            self.change_alarms(|alarm| {
                alarm.active &= alarm.source != source || alarm.code != code;
                alarm.active || alarm.severity == Severity::Alarm
            });
        }
    }

    pub(crate) fn acknowledge_alarms(&self) {
        self.change_alarms(|alarm| {
            alarm.acknowledged = true;
            true
        });
    }

    pub(crate) fn reset_alarms(&self) {
        self.change_alarms(|alarm| alarm.active);
    }

    /// Changes the alarms, and keeps those for which `change` is true.
    fn change_alarms(&self, mut change: impl FnMut(&mut Alarm) -> bool) {
        self.alarms.0.borrow_mut().retain(|_, alarm| {
            let before = (alarm.active, alarm.acknowledged);
            let stays = change(alarm);
            if !stays {
                self.emit(EventKind::AlarmCleared {
                    alarm: alarm.clone(),
                });
            } else if before != (alarm.active, alarm.acknowledged) {
                self.emit(EventKind::AlarmChanged {
                    alarm: alarm.clone(),
                });
            }
            stays
        });
        self.show_alarms();
    }

    pub(crate) fn show_alarms(&self) {
        for (own, severity) in [
            (Own::Alarm, Severity::Alarm),
            (Own::Warning, Severity::Warning),
        ] {
            let stands = self
                .alarms
                .0
                .borrow()
                .values()
                .any(|alarm| alarm.severity == severity);
            self.set_own(own, stands);
        }
    }
}
