# An alarm or warning that has not been reset.
string code
string source
string step
string message
bool warning
bool acknowledged
builtin_interfaces/Time raised
