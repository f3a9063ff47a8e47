package report

import (
	"strings"

	"github.com/takeln/takeln/internal/journal"
)

// A NodeSetting is what a call's WithNode has saved with the thread. A zero field is not set.
type NodeSetting struct {
	Node       string  `json:"node"`
	Timeout    Seconds `json:"timeout,omitempty"`
	Attempts   int     `json:"attempts,omitempty"`
	Backoff    Seconds `json:"backoff,omitempty"`
	MaxBackoff Seconds `json:"maxBackoff,omitempty"`
	Budget     float64 `json:"budget,omitempty"`
	// NoBudget says that the node's own is lifted.
	NoBudget bool `json:"noBudget,omitempty"`
}

func nodeSettings(g *journal.Guards) (settings []NodeSetting) {
	if g.Nodes == nil {
		return nil
	}
	for _, n := range *g.Nodes {
		s := NodeSetting{
			Node: n.Node, Timeout: Seconds(n.Timeout.Seconds()), Attempts: n.Retry.Attempts,
			Backoff: Seconds(n.Retry.Base.Seconds()), MaxBackoff: Seconds(n.Retry.Max.Seconds()),
		}
		if s.NoBudget = n.Budget != nil && n.Budget.Unlimited(); n.Budget != nil && !s.NoBudget {
			s.Budget = n.Budget.Float()
		}
		if s != (NodeSetting{Node: n.Node}) {
			settings = append(settings, s)
		}
	}
	return settings
}

// Text lists what is set.
func (s NodeSetting) Text() string {
	var parts []string
	add := func(set bool, part string) {
		if set {
			parts = append(parts, part)
		}
	}
	add(s.Timeout > 0, "timeout "+s.Timeout.String())
	add(s.Attempts > 0, Count(s.Attempts, "attempt"))
	add(s.Backoff > 0, "backoff "+s.Backoff.String())
	add(s.MaxBackoff > 0, "backoff at most "+s.MaxBackoff.String())
	add(s.Budget > 0, "budget "+Amount(s.Budget))
	add(s.NoBudget, "no budget")
	return strings.Join(parts, ", ")
}
