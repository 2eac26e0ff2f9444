# Something that happened in the cell. Fields that do not apply are empty.
builtin_interfaces/Time stamp
string kind  # run_started, step, run_ended, refused, state, alarm_raised, ...
uint64 run_id
string flow
string task
string step  # The step just entered.
string detail  # The whole event, as JSON.
uint64 dropped  # How many events the node has dropped so far because it could not keep up.
