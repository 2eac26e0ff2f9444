CREATE TABLE retained (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    value BLOB NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    unix_nanos INTEGER NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    recipe TEXT NOT NULL,
    cell_hash TEXT NOT NULL,
    fields BLOB NOT NULL,
    checksum INTEGER NOT NULL
) STRICT;
