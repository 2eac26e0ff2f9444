# Something that happened in the cell. Fields that do not apply are empty.
builtin_interfaces/Time stamp
string kind
uint64 run_id
string flow
string task
string step
string detail  # The whole event, as JSON.
uint64 dropped  # How many events have been lost so far because the stream was full.
