package claims

import "github.com/takeln/takeln/runtime/spec"

// StateSpec returns the generated description of [Claim], for graphs that a test puts together.
func StateSpec() *spec.State[Claim] { return takelnClaimState }
