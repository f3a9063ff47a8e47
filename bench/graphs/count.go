package graphs

import "context"

// Count is the smallest useful state.
type Count struct {
	N int //takeln:merge sum
}

func (c *Count) add() error {
	c.N++
	return nil
}

// Nodes is how many nodes [Chain] and [Fan] have.
const Nodes = 10

// Chain counts in one node after another.
//
//takeln:graph state=Count start=a
type Chain struct{}

//takeln:node next=b
func (*Chain) a(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=c
func (*Chain) b(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=d
func (*Chain) c(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=e
func (*Chain) d(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=f
func (*Chain) e(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=g
func (*Chain) f(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=h
func (*Chain) g(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=i
func (*Chain) h(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=j
func (*Chain) i(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Chain) j(_ context.Context, s *Count) error { return s.add() }

// Fan counts in all its nodes at once, and merges their counts.
//
//takeln:graph state=Count start=a,b,c,d,e,f,g,h,i,j
type Fan struct{}

//takeln:node next=END
func (*Fan) a(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) b(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) c(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) d(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) e(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) f(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) g(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) h(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) i(_ context.Context, s *Count) error { return s.add() }

//takeln:node next=END
func (*Fan) j(_ context.Context, s *Count) error { return s.add() }
