//! YAML with positions, expressions and error reports for uniflow cell files.
