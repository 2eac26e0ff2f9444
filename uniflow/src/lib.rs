//! One pump thread runs many flows as chains of named, non-blocking steps.
