package model

import (
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/runtime/spec"
)

var crashPolicies = map[string]spec.OnCrash{"rerun": spec.CrashRerun, "skip": spec.CrashSkip, "fail": spec.CrashFail}

// readKeys reads the keys of a node that name no other node, and checks that they go together.
func (g *graphBuilder) readKeys(n *Node, d *directive.Directive) {
	n.Child = d.Flag("child")
	g.Partial = g.Partial || d.Has("catch") && len(d.List("catch")) == 0
	n.Join = d.Flag("join") || d.Has("after")
	n.JoinStated = d.Has("join") || d.Has("after")
	n.SkipOnCatch, n.OnCatchStated = d.Value("oncatch").Text == "skip", d.Has("oncatch")
	n.Policy = spec.Policy{
		RetryAll:   d.Has("retry"),
		Attempts:   d.Int("attempts"),
		Backoff:    d.Duration("backoff", 0),
		MaxBackoff: d.Duration("backoff", 1),
		Timeout:    d.Duration("timeout", 0),
		Budget:     d.Float("budget"),
		OnCrash:    crashPolicies[d.Value("oncrash").Text],
	}
	n.Gate = g.gate(d.Value("gate"))
	for _, when := range d.List("pause") {
		n.Policy.PauseBefore = n.Policy.PauseBefore || when.Text == "before"
		n.Policy.PauseAfter = n.Policy.PauseAfter || when.Text == "after"
	}

	if n.Policy.MaxBackoff != 0 && n.Policy.MaxBackoff < n.Policy.Backoff {
		g.pkg.errorf(d.At("backoff"), "give the first delay, then the longest", "%s has a longest delay of %v, below its first of %v", n.Name, n.Policy.MaxBackoff, n.Policy.Backoff)
	}
	if d.Has("after") && d.Has("join") && !d.Flag("join") {
		g.pkg.errorf(d.At("join"), "remove join=false, or use next= on the nodes before it", "%s has join=false, but after= makes it a join", n.Name)
	}
	if n.OnCatchStated && !n.Join && !n.Child && !d.Garbled {
		g.pkg.errorf(d.At("oncatch"), "remove oncatch=, or make the node a join with after= or join; catch= says where its own failure goes", "%s has oncatch=, but is not a join", n.Name)
	}
	if n.Child {
		for _, key := range []string{"next", "branches", "after", "to", "join", "catch", "oncatch", "pause", "oncrash", "each"} {
			if d.Has(key) {
				g.pkg.errorf(d.At(key), "remove "+key+", or remove child", "%s is a child, which runs inside the node that calls it, so it cannot have %s", n.Name, key)
			}
		}
	}
	for _, key := range []string{"into", "append", "limit", "id", "needs"} {
		if d.Has(key) && !d.Has("each") && !d.Garbled {
			g.pkg.errorf(d.At(key), "add each= with the field that holds the items, or remove "+key+"=", "%s has %s= without each=", n.Name, key)
		}
	}
}

// readFormerNames checks that each saved name leads to one node.
func (g *graphBuilder) readFormerNames() {
	owners := map[string]*Node{}
	for _, n := range g.Nodes {
		for _, old := range g.decls[n.Index].Was {
			switch {
			case g.byName[old.Text] != nil || old.Text == spec.End:
				g.pkg.errorf(old.Pos, "remove the //takeln:was, or rename the node that has the name now", "%s was %s, but that name is still in use", n.Name, old.Text)
			case owners[old.Text] != nil:
				g.pkg.errorf(old.Pos, "keep it on the node where saved threads should go on", "%s was %s, but so was %s", n.Name, old.Text, owners[old.Text].Name)
			default:
				owners[old.Text], n.Was = n, append(n.Was, old.Text)
			}
		}
	}
}
