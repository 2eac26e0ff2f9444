# An alarm that has not been reset, or a warning whose cause is still there.
bool warning
string code
string source
string step
string message
builtin_interfaces/Time raised
bool first  # No other alarm stood when it was raised.
bool active  # Its cause is still there, so it cannot be reset.
bool acknowledged
