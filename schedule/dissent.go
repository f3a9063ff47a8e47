package schedule

import (
	"context"
	"time"
)

const (
	// patience is how long processes have to answer a doubt. They look at the ledger after every nap.
	patience = 4 * nap
	// takeBack is the longest time for which a line outlives its last process.
	takeBack = 5 * time.Minute
)

// dissent is what a process keeps while the ledger has other terms than its own.
//
// A process declares its terms when it starts, and from then on follows the ledger's, so two
// releases cannot fight. But the release that declared last may be the one that goes away. So a
// process that dissents records a doubt now and then, any that agrees with the ledger clears
// it, and a doubt that stands lets the dissenter declare again.
type dissent struct {
	// review is when it next looks at the ledger's doubt, and doubt is the one that it saw last time.
	review time.Time
	doubt  int64
}

// before returns t, or the time of the review if that is sooner.
func (d *dissent) before(t time.Time) time.Time {
	if !d.review.IsZero() && d.review.Before(t) {
		return d.review
	}
	return t
}

// agree brings the plan's terms and this process's towards each other, and reports whether that changed the plan.
func (r *runner) agree(ctx context.Context, p *plan, now time.Time) (changed bool) {
	d := &r.dissent
	switch {
	case p.Terms == r.terms:
		changed, p.Doubt, *d = p.Doubt != 0, 0, dissent{}
		return changed
	case p.Saves == 0 || !r.declared:
	case d.review.IsZero():
		d.review = now.Add(patience)
		r.log.WarnContext(ctx, "takeln follows another release's schedule while that release runs", "theirs", p.Terms, "ours", r.terms)
		return false
	case now.Before(d.review):
		return false
	case p.Doubt == 0:
		p.Doubt = p.Saves + 1
		*d = dissent{now.Add(patience), p.Doubt}
		return true
	case p.Doubt != d.doubt:
		*d = dissent{now.Add(patience), p.Doubt}
		return false
	}
	var back time.Duration
	if p.Saves == 0 { // if it was deleted, as to end a pause, its last run is still in the way
		p.Last = r.last
	} else if r.declared { // its own times were owed while it waited to be sure
		back = takeBack
	}
	p.Name, p.Graph = r.name, r.graph
	p.declare(r.terms, r.times, now, back)
	return true
}
