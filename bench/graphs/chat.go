package graphs

import "context"

// A Message is one turn of a [Chat].
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Tokens  int    `json:"tokens"`
}

// Chat is a conversation. It is an input type so that its codec can be reached.
//
//takeln:input
type Chat struct {
	Topic    string    `json:"topic" takeln:"index"`
	Turn     int       `json:"turn"`
	Turns    int       `json:"turns"`
	Messages []Message `json:"messages"` //takeln:merge append
}

// Talk takes one step for each of a chat's turns.
//
//takeln:graph state=Chat start=speak
type Talk struct {
	// Edit, if not nil, is the work of a turn.
	Edit func(*Chat)
}

//takeln:node
func (t *Talk) speak(_ context.Context, s *Chat) (TalkNode, error) {
	if t.Edit != nil {
		t.Edit(s)
	}
	if s.Turn++; s.Turn < s.Turns {
		return TalkNodeSpeak, nil
	}
	return TalkNodeEnd, nil
}

// Panel has two speakers at once, whose messages merge.
//
//takeln:graph state=Chat start=left,right
type Panel struct{}

//takeln:node next=END
func (*Panel) left(_ context.Context, s *Chat) error { return s.say("left") }

//takeln:node next=END
func (*Panel) right(_ context.Context, s *Chat) error { return s.say("right") }

func (c *Chat) say(text string) error {
	c.Messages = append(c.Messages, Message{Role: "assistant", Content: text})
	return nil
}

// Once has one node, which counts a turn if Do succeeds.
//
//takeln:graph state=Chat start=act
type Once struct {
	Do func(context.Context) error
}

//takeln:node next=END
func (o *Once) act(ctx context.Context, s *Chat) error {
	s.Turn++
	return o.Do(ctx)
}

// Director is a dynamic node that has a child take each turn.
//
//takeln:graph state=Chat start=direct
type Director struct{}

//takeln:node next=END
func (*Director) direct(ctx context.Context, s *Chat, run DirectorRunner) (err error) {
	for s.Turn < s.Turns && err == nil {
		err = run.Turn(ctx, "turn", s)
	}
	return err
}

// Turn counts a turn.
//
//takeln:node child
func (*Director) Turn(_ context.Context, s *Chat) error {
	s.Turn++
	return nil
}

// Ticket is a small state of mixed fields. It is an input type so that its codec can be reached.
//
//takeln:input
type Ticket struct {
	ID       int64    `json:"id"`
	Customer string   `json:"customer"`
	Subject  string   `json:"subject"`
	Score    float64  `json:"score"`
	Urgent   bool     `json:"urgent"`
	Attempts int      `json:"attempts"`
	Labels   []string `json:"labels"`
}
