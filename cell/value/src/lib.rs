//! The values, types, task signatures and refusals that every uniflow interface shares.
