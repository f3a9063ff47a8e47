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

// A node is a drawn node or child.
type node struct {
	name string
	body []op
	// sets holds what the node assigns to each of some numbers, or adds to Sum.
	sets map[string]int
	// next and catch lead to later nodes. A routed node picks among next, or goes back to loop.
	next        []*node
	loop, catch *node
	// each is "append" or "into" for an each node.
	each  string
	limit int
	// A slow node ends only when nothing else can run.
	plan, routed, join, pause, slow bool
}

// An op is one statement of a node's body.
type op struct {
	kind opKind
	id   string
	// days is how long a wait may last, or zero for ever.
	days int
	// topical says that a wait's message and duration, or a call's argument, depend on Topic.
	// keyed says that a call's key does too.
	topical, keyed bool
	// fault is what the node returns if the op fails. With none, it carries on.
	fault  error
	child  *node
	graphs []*graph
}

type opKind string

const (
	opAsk      opKind = "ask"
	opAwait    opKind = "await"
	opSleep    opKind = "sleep"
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
	// errCalled is how a platform says that a child or a subgraph failed.
	errCalled = errors.New("what was called failed")
	// errRude is how the turn method fails.
	errRude = errors.New("rude")
)

// late is what a wait gives once its days have passed.
const late = "late"

// A platform is what one attempt of a body runs on: the runtime, or the reference.
type platform interface {
	attempt() int
	// down reports whether a service is failing just now.
	down(service string) bool
	// wait returns the answer or signal, or late.
	wait(kind opKind, key, message string, days int) (string, error)
	publish(text string)
	// unfinished describes the work that a cancel cut short, in any order.
	unfinished() []string
	child(n *node, s *State, item string) error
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

// run is a node's or a child's method. It writes before it can fail or wait, so as to need rolling back.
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

func (o op) perform(p platform, s *State, item string) ([]string, error) {
	// No two waits that can be open together share a key, since timing would decide who gets a signal.
	key, topic := o.id+s.Place+item, 0
	if o.topical {
		topic = s.Topic
	}
	switch o.kind {
	case opAsk, opAwait, opSleep:
		got, err := p.wait(o.kind, key, fmt.Sprint(s.Path, "/", key, "?", topic), o.days*(1+topic))
		return []string{got}, err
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
		return o.callGraphs(p, s, item, topic)
	}
}

func (o op) callGraphs(p platform, s *State, item string, topic int) ([]string, error) {
	got := make([]string, len(o.graphs))
	call := func(p platform, i int) error {
		g := o.graphs[i]
		key := g.name
		if o.keyed {
			key += fmt.Sprint("#", topic)
		}
		final, err := p.call(key, g, State{Path: s.Path + item + "/" + key, Place: s.Place + item, Topic: topic, Items: g.items})
		if err == nil {
			got[i] = key + "=" + final.summary()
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

// describeUnfinished takes the summaries of the work's finished calls, by key.
func describeUnfinished(label string, calls map[string]string) string {
	return fmt.Sprint("cut:", label, calls)
}

// migrate takes the root's state to its next version.
func migrate(s *State) {
	s.Items = slices.Clone(s.Items)
	slices.Reverse(s.Items)
}

func names(nodes []*node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.name)
	}
	return list
}

func when(condition bool, text ...any) string {
	if !condition {
		return ""
	}
	return " " + fmt.Sprint(text...)
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n    ") }

func (g *graph) String() string {
	text := fmt.Sprint("graph ", g.name, " start=", names(g.start), " items=", g.items) + when(g.undo != nil, "oncancel=", names(g.undo))
	for _, n := range g.nodes {
		text += indent("\n" + n.String())
	}
	return text
}

func (n *node) String() string {
	text := n.name + when(n.next != nil, "next=", names(n.next)) + when(n.routed, "routed") + when(n.join, "join") +
		when(n.each != "", "each=", n.each) + when(n.plan, "plan") + when(n.limit > 0, "limit=", n.limit) +
		when(n.pause, "pause") + when(n.slow, "slow") + when(len(n.sets) > 0, "sets=", n.sets)
	if n.loop != nil {
		text += " loop=" + n.loop.name
	}
	if n.catch != nil {
		text += " catch=" + n.catch.name
	}
	for _, o := range n.body {
		line := fmt.Sprint("\n", o.kind, " ", o.id) + when(o.days > 0, "days=", o.days) +
			when(o.topical, "topical") + when(o.keyed, "keyed") + when(o.fault != nil, "fault=", o.fault)
		if o.child != nil {
			line += indent("\n" + o.child.String())
		}
		for _, g := range o.graphs {
			line += indent("\n" + g.String())
		}
		text += indent(line)
	}
	return text
}
