//! What a cell needs over a shift: it remembers, keeps records, asks for help and is set up by hand.

mod memory;
mod questions;
mod setup;
mod speed;
mod variables;

pub(crate) use memory::{Commit, Keeper, Memory};
pub(crate) use questions::{Asked, Questions};

use std::rc::Rc;

use uniflow::Control;

use crate::runtime::Core;

/// Keeps each pallet's poses in step with its taught corners.
pub(crate) fn stand(core: &Rc<Core>, pump: &Control) {
    for index in 0..core.plan.production.pallets.len() {
        core.watch(pump, move |core, _| {
            let pallet = &core.plan.production.pallets[index];
            let corners = pallet.corners.map(|corner| core.signals[corner].get());
            core.set_signal(pallet.poses_signal(), pallet.poses(corners));
        });
    }
}
