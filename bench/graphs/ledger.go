package graphs

import "context"

// Ledger is a state that is mostly one map.
type Ledger struct {
	Turn, Turns int
	Scores      map[string]int
}

// Tally takes one step for each of a ledger's turns.
//
//takeln:graph state=Ledger start=score
type Tally struct {
	Edit func(*Ledger)
}

//takeln:node
func (t *Tally) score(_ context.Context, s *Ledger) (TallyNode, error) {
	t.Edit(s)
	if s.Turn++; s.Turn < s.Turns {
		return TallyNodeScore, nil
	}
	return TallyNodeEnd, nil
}
