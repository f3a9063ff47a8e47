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
	Messages []Message `json:"messages"`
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
