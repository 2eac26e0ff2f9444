//! Puts a uniflow cell together with its simulators and monitor, for the command line and the node.
