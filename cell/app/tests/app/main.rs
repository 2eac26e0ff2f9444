//! Batches on a running cell, and the shipped cells in virtual time.

mod batches;
mod cells;
