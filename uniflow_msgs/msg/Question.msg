# What an `ask` step wants to know. Command's `answer` answers it.
uint64 id
string flow
string message
string[] choices
