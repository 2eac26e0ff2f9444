# A named event for the steps that wait for it.
string name
string payload  # A YAML or JSON mapping, at most 64 KiB. Empty for none.
