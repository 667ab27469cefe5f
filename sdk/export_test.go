package sdk

// DeleteMachine is what the module's delete export runs.
var DeleteMachine = deleteMachine
