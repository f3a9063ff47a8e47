package mixtest

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// A graph is a drawn workflow. Its nodes are in declaration order.
type graph struct {
	name         string
	start, nodes []*node
	// undo lists the oncancel nodes. No edge leads from the other nodes to them or to their successors.
	undo  []*node
	items []Item
}

// step returns the step that the graph stands for, or nil.
func (g *graph) step() *node {
	if !g.nodes[0].step {
		return nil
	}
	return g.nodes[0]
}

// A node is a drawn node, child or step. A step is called as the one node of a graph.
type node struct {
	name string
	body []op
	// sets holds what the node assigns to each of some numbers, or adds to Sum.
	sets map[string]int
	// next and catch lead to later nodes. A routed node picks among next, or goes back to loop.
	next        []*node
	loop, catch *node
	// splits says that next has the first nodes of branches, which share the join rejoin, if any.
	splits bool
	rejoin *node
	// branch is the first node of its innermost branch, and split the node at which that begins.
	branch, split *node
	// each is "append" or "into" for an each node.
	each  string
	limit int
	gate  string
	// A slow node ends only when nothing else can run.
	plan, routed, join, pause, slow, step bool
}

// An op is one statement of a node's body.
type op struct {
	kind opKind
	id   string
	// days is how long a wait may last, or zero for ever. For opUntil, they count from the start of the trial.
	days int
	// topical says that a wait's message and duration, or a call's argument, depend on Topic.
	// keyed says that a call's key does too.
	topical, keyed bool
	// fault is what the node returns if the op fails. With none, it carries on.
	fault  error
	child  *node
	graphs []*graph
	rivals []op
}

type opKind string

const (
	opAsk      opKind = "ask"
	opAwait    opKind = "await"
	opSleep    opKind = "sleep"
	opUntil    opKind = "until" // sleeps until a given day
	opFirst    opKind = "first" // waits for the first of its rivals
	opFlake    opKind = "flake" // fails a first attempt
	opUse      opKind = "use"   // fails while its service is down
	opPublish  opKind = "publish"
	opReview   opKind = "review"   // lists the unfinished work
	opChild    opKind = "child"    // calls a child
	opSequence opKind = "sequence" // calls each graph in turn
	opFallback opKind = "fallback" // calls each graph until one succeeds
	opTogether opKind = "together" // calls all the graphs at once
)

// The ways in which a body fails.
var (
	errFatal = errors.New("fatal")
	errFlake = errors.New("flake")     // is retried at once, and is never the last attempt
	errRetry = errors.New("retry")     // is retried at once
	errLater = errors.New("retry-day") // is retried the next day
	// errCalled is how a platform says that a child, a step or a subgraph failed.
	errCalled = errors.New("what was called failed")
	// errRude is how the turn method fails.
	errRude = errors.New("rude")
)

// late is what a wait gives once its days have passed.
const late = "late"

// A cue is what a wait is for. Only a question has a message.
type cue struct {
	kind         opKind
	key, message string
	days         int
}

// A platform is what one attempt of a body runs on: the runtime, or the reference.
type platform interface {
	attempt() int
	// down reports whether a service is failing just now.
	down(service string) bool
	// wait returns the answer or signal, or late.
	wait(c cue) (string, error)
	// first is wait for whichever cue comes first.
	first(cues []cue) (key, value string, err error)
	publish(text string)
	// unfinished describes the work that a cancel cut short, in any order.
	unfinished() []string
	child(n *node, s *State, item string) error
	// call runs a subgraph or a step. No two calls of one caller have the same arg.Path.
	call(key string, g *graph, arg State) (State, error)
	// together runs f(0) to f(n-1) side by side.
	together(n int, f func(p platform, i int) error) error
}

func digest(parts ...any) int {
	h := fnv.New32a()
	fmt.Fprint(h, parts...)
	return int(h.Sum32() >> 8)
}

// summary stands for all that a node may read, so that any wrong input shows in its output.
func (s *State) summary() string {
	return fmt.Sprintf("%03x", digest(s.Max, s.Sum, s.Last, s.Owner, s.Topic, s.Trail, s.Results)%0x1000)
}

func (s *State) numbers() map[string]*int {
	return map[string]*int{"Max": &s.Max, "Sum": &s.Sum, "Last": &s.Last, "Owner": &s.Owner, "Topic": &s.Topic, "Note": &s.Note}
}

// label names an execution in reports. The visits of a loop share one.
func (n *node) label(s *State, item string) string { return s.Path + "/" + n.name + item }

// turn orders the attempts that are held. One whose argument was refused goes first, as it fails even if cancelled.
func turn(label string, first bool) string {
	if first {
		return ""
	}
	return label
}

// run is the method of a node, a child or a step. It writes before it can fail or wait, so as to need rolling back.
func (n *node) run(p platform, s *State, item string) error {
	s.Trail = append(slices.Clip(s.Trail), n.name+"@"+s.summary())
	for field, v := range n.sets {
		if field == "Sum" {
			v += s.Sum
		}
		*s.numbers()[field] = v
	}
	seen, err := n.perform(p, s, item)
	s.Trail = append(slices.Clip(s.Trail), seen...)
	return err
}

// runItem is an each node's method.
func (n *node) runItem(p platform, s State, item Item, needed []string) (string, error) {
	seen, err := n.perform(p, &s, item.ID)
	return fmt.Sprint(n.name, item.ID, "@", s.summary(), digest(needed)%100, seen), err
}

// perform runs the body, and returns what its ops gave it.
func (n *node) perform(p platform, s *State, item string) (seen []string, err error) {
	for _, o := range n.body {
		got, err := o.perform(p, s, item)
		if errors.Is(err, errCalled) {
			got, err = []string{"failed"}, o.fault
		}
		if err != nil {
			return nil, err
		}
		seen = append(seen, got...)
	}
	return seen, nil
}

// key is shared by no two waits that can be open together, since timing would decide who gets a signal.
func (o op) key(s *State, item string) string { return o.id + s.Place + item }

func (o op) topic(s *State) int {
	if !o.topical {
		return 0
	}
	return s.Topic
}

func (o op) cue(s *State, item string) cue {
	c := cue{kind: o.kind, key: o.key(s, item), days: o.days * (1 + o.topic(s))}
	if o.kind == opAsk {
		c.message = fmt.Sprint(s.Path, "/", c.key, "?", o.topic(s))
	}
	return c
}

func (o op) perform(p platform, s *State, item string) ([]string, error) {
	switch key := o.key(s, item); o.kind {
	case opAsk, opAwait, opSleep, opUntil:
		got, err := p.wait(o.cue(s, item))
		return []string{got}, err
	case opFirst:
		var cues []cue
		for _, rival := range o.rivals {
			cues = append(cues, rival.cue(s, item))
		}
		winner, got, err := p.first(cues)
		return []string{winner + ":" + got}, err
	case opFlake:
		if p.attempt() == 0 {
			return nil, errFlake
		}
		return nil, nil
	case opUse:
		if p.down(key) {
			return nil, o.fault
		}
		return nil, nil
	case opPublish:
		p.publish(s.Path + "/" + key + "@" + s.summary())
		return nil, nil
	case opReview:
		return slices.Sorted(slices.Values(p.unfinished())), nil
	case opChild:
		return nil, p.child(o.child, s, item)
	default:
		return o.callGraphs(p, s, item)
	}
}

func (o op) callGraphs(p platform, s *State, item string) ([]string, error) {
	got, topic := make([]string, len(o.graphs)), o.topic(s)
	call := func(p platform, i int) error {
		g := o.graphs[i]
		key := g.name
		if o.keyed {
			key += fmt.Sprint("#", topic)
		}
		path := s.Path + item + "/" + key
		if slices.Index(o.graphs, g) < i { // a step is called again with its key
			path += fmt.Sprint("~", i)
		}
		final, err := p.call(key, g, State{Path: path, Place: s.Place + item, Topic: topic, Items: g.items})
		if err == nil {
			got[i] = describeCall(key, &final)
		}
		return err
	}
	if o.kind == opTogether {
		return got, p.together(len(got), func(p platform, i int) error {
			if err := call(p, i); !errors.Is(err, errCalled) { // a failure would race with the other calls
				return err
			}
			return nil
		})
	}
	var err error
	for i := range got {
		err = call(p, i)
		if o.kind == opSequence && err != nil || o.kind == opFallback && !errors.Is(err, errCalled) {
			break
		}
	}
	return got, err
}

// successors is the node's route, or else its fixed edges. Every loop ends, since the trail grows.
func (n *node) successors(s *State) []*node {
	switch {
	case n.loop != nil && len(s.Trail) < 8:
		return []*node{n.loop}
	case n.routed:
		return slices.DeleteFunc(slices.Clone(n.next), func(m *node) bool { return digest(m.name, s.Topic, s.Max)%3 == 0 })
	default:
		return n.next
	}
}

// hear is the root's turn method. It writes before it can fail, so as to need rolling back.
func (p *program) hear(s *State, text string) error {
	if len(s.Items) == 0 { // Send may have made the thread
		s.Items, s.Ballast = slices.Clone(p.root.items), p.initial().Ballast
	}
	s.Heard, s.Trail, s.Topic = append(slices.Clip(s.Heard), text), nil, digest(text)%3
	if strings.HasSuffix(text, "!") {
		return errRude
	}
	return nil
}

func (p *program) initial() State {
	s := State{Items: p.root.items}
	if p.ballast {
		s.Ballast = strings.Repeat("x", 33<<10)
	}
	return s
}

// describeUnfinished takes descriptions of the work's finished subgraphs and of its steps, in any order.
func describeUnfinished(label string, calls, steps []string) string {
	return fmt.Sprint("cut:", label, slices.Sorted(slices.Values(calls)), slices.Sorted(slices.Values(steps)))
}

func describeCall(key string, final *State) string { return key + "=" + final.summary() }

// migrate takes the root's state to its next version.
func migrate(s *State) {
	s.Items = slices.Clone(s.Items)
	slices.Reverse(s.Items)
}
