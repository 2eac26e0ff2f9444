# A snapshot of the cell.

# PackML states, numbered as PLCs number them. 0 means that no cell is configured.
uint8 UNDEFINED=0
uint8 CLEARING=1
uint8 STOPPED=2
uint8 STARTING=3
uint8 IDLE=4
uint8 SUSPENDED=5
uint8 EXECUTE=6
uint8 STOPPING=7
uint8 ABORTING=8
uint8 ABORTED=9
uint8 HOLDING=10
uint8 HELD=11
uint8 UNHOLDING=12
uint8 SUSPENDING=13
uint8 UNSUSPENDING=14
uint8 RESETTING=15
uint8 COMPLETING=16
uint8 COMPLETED=17

builtin_interfaces/Time stamp
string name
bool active  # Whether the node is in the lifecycle state "active", and so takes commands.
uint8 state
string state_name
string mode
FlowState[] flows
Alarm[] alarms
Question[] questions
uint64 cycles  # Runs of the cell's cycle task that ended done.
uint64 good
uint64 rejected
