# A record that is now on the disk.
builtin_interfaces/Time stamp  # When it was made, by the system's clock.
string kind  # record, answer, correction, override, teach, recipe or replaced.
string source
string recipe
string cell_hash  # The SHA-256 of the cell file.
string fields  # A JSON mapping.
