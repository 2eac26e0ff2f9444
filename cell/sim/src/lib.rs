//! The simulated world of a uniflow cell: parts, stations and collisions.
