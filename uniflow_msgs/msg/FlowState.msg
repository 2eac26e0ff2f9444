# What one flow is doing. All but the name is empty while it is idle.
string name
uint64 run_id
string task
string step
string waiting_for  # The condition with its present values, the zone's holder, or the child.
bool held
bool paused  # By a breakpoint or by single-stepping.
