package spec

// Version numbers the contract between generated code and this module.
// It rises whenever output from an earlier takelngen would misbehave.
const Version = 2

// Output is the type of a message that generated code converts with its own
// version as V. Unless that is [Version], assigning the result to
// [CurrentOutput] fails, and the compiler prints the message.
type Output[V any] string

// CurrentOutput is the [Output] that this runtime works with.
type CurrentOutput = Output[[Version]struct{}]
