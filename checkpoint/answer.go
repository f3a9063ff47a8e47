package checkpoint

import "time"

// An Answer records who answered a [Question], with what, and when.
type Answer struct {
	QuestionID string
	Key        string
	Node       string
	// Value is the answer as JSON.
	Value []byte
	// Actor is the name given to WithActor, if any.
	Actor      string
	AnsweredAt time.Time
	// Refused, if not empty, is why the node could not decode the answer.
	// The question was then asked again under a new id.
	Refused string
	// SetAside says that the answer was not used: it was refused, or the node no
	// longer asked just that question.
	SetAside bool

	_ struct{}
}
