//! Prometheus metrics and the live page of a uniflow cell.
