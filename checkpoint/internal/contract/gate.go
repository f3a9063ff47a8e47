package contract

import (
	"context"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
)

// GateCall checks the context and name that the methods of a [checkpoint.Gatekeeper] take.
func GateCall(ctx context.Context, gate string) error {
	if checkpoint.CheckThreadID(gate) != nil {
		return fmt.Errorf("gate name %.40q is not 1 to 512 bytes of printable UTF-8", gate)
	}
	return ctx.Err()
}
