package spec

// A Turn describes a graph's //takeln:turn method.
type Turn[S any] struct {
	// Message is the type of its message, and Secret says that that has secret fields.
	Message *InputType
	Secret  bool
	// Open decodes a message, and returns the call of the method with it.
	Open func(data []byte) (hear func(*S) error, err error)
}

// NewTurn describes the turn method hear.
func NewTurn[S, M any](message *Input[M], hear func(*S, M) error) *Turn[S] {
	_, secret := any(*new(M)).(Secret)
	return &Turn[S]{Message: &message.InputType, Secret: secret, Open: func(data []byte) (func(*S) error, error) {
		var m M
		err := message.Type.Parse(data, &m)
		return func(s *S) error { return hear(s, m) }, err
	}}
}
