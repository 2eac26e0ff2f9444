//! Modbus and serial links, device drivers and their simulators for uniflow cells.
