# How a run ended.
uint64 run_id  # 0 if it was refused.
string status  # running, done, failed, cancelled or refused.
string code  # The cause of a failure or refusal, for programs.
string message  # The same for people, with the flow, task and step where it arose.
string result  # What a task that is done returned, as a JSON mapping.
