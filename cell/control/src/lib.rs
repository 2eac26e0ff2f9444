//! Checks a uniflow cell file and runs its devices, sequences, guards and supervisor.
