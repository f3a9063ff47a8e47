package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/journal"
)

// A fakeOutlook names tasks as [taskPath] does. Its zero value holds nothing up.
type fakeOutlook struct {
	engagedOn string
	obstacle  bool
	each      string
	// stopping admits nothing, and cramped has the tasks for which there is no room.
	stopping bool
	cramped  []string
}

func (o fakeOutlook) engaged(group *journal.Task) bool { return taskPath(group) == o.engagedOn }

func (o fakeOutlook) blocked(*journal.Task) bool { return o.obstacle }

func (o fakeOutlook) unlisted(node *journal.Task) bool {
	return node.Name == o.each && node.Group == nil
}

func (o fakeOutlook) admit(m move) action {
	switch {
	case o.stopping:
		return rest
	case slices.Contains(o.cramped, taskPath(m.task)):
		return attend
	default:
		return m.action
	}
}

// taskPath returns "graph" for the root, "A" for a node, "A/0" for its first item, and "" for nil.
func taskPath(task *journal.Task) string {
	switch {
	case task == nil:
		return ""
	case task.Kind == journal.Graph:
		return "graph"
	case task.Kind == journal.Item:
		return task.Name + "/" + task.Label()
	default:
		return task.Name
	}
}

// A history gives the entries that befall the task at a path.
type history struct {
	path    string
	entries func(*journal.Task) []journal.Entry
}

// positionAfter returns the root of a thread whose first wave is the given nodes.
func positionAfter(t *testing.T, wave string, past []history) *journal.Task {
	t.Helper()
	var b journal.Beginning
	for node := range strings.FieldsSeq(wave) {
		b.Wave = append(b.Wave, journal.Arrival{Node: node})
	}
	thread := journal.NewThread("t", &b, journal.Configured{})
	for _, h := range past {
		tasks := slices.Collect(thread.Root.All)
		i := slices.IndexFunc(tasks, func(task *journal.Task) bool { return taskPath(task) == h.path })
		if i < 0 {
			t.Fatalf("there is no task %s", h.path)
		}
		for _, e := range h.entries(tasks[i]) {
			if err := thread.Apply(e); err != nil {
				t.Fatalf("%T of %s: %v", e, h.path, err)
			}
		}
	}
	return thread.Root
}

func TestNextMove(t *testing.T) {
	type entries = []journal.Entry
	moved := func(path string, to journal.State) history {
		return history{path, func(task *journal.Task) entries { return entries{&journal.Transition{Task: task, To: to}} }}
	}
	running := func(path string) history { return moved(path, journal.Running) }
	done := func(path string) history {
		return history{path, func(task *journal.Task) entries { return entries{&journal.Finished{Task: task}} }}
	}
	gaveUp := func(path string, halts bool) history {
		return history{path, func(task *journal.Task) entries { return entries{&journal.GaveUp{Task: task, Halts: halts}} }}
	}
	failed := func(path string) history { return gaveUp(path, false) }
	halted := func(path string) history { return gaveUp(path, true) }
	waits := func(path string, kind journal.WaitKind) history {
		return history{path, func(task *journal.Task) entries {
			opened := &journal.Opened{Wait: journal.Wait{ID: journal.Derive("t", path, ""), Kind: kind, Task: task}}
			if task.Kind == journal.Graph {
				return entries{opened}
			}
			return entries{&journal.Transition{Task: task, To: journal.Running}, opened, &journal.Transition{Task: task, To: journal.Waiting}}
		}}
	}
	asks := func(path string) history { return waits(path, journal.Question) }
	pauses := func(path string) history { return waits(path, journal.Backoff) }
	listed := func(path string, limit int, items ...journal.ListedItem) history {
		return history{path, func(task *journal.Task) entries {
			return entries{&journal.Listed{Node: task, Items: items, Ready: true, Limit: limit}}
		}}
	}
	item := func(needs ...int) journal.ListedItem { return journal.ListedItem{Needs: needs} }
	pair := listed("A", 0, item(), item())
	oneAtATime := listed("A", 1, item(), item())
	firstNeedsSecond := listed("A", 0, item(1), item())

	type past = []history
	type fake = fakeOutlook
	names := map[action]string{
		rest: "rest", attend: "attend", block: "block", list: "list", start: "start",
		collect: "collect", advance: "advance", finish: "finish", giveUp: "giveUp",
	}
	for _, c := range []struct {
		name    string
		wave    string
		past    past
		outlook fake
		want    action
		task    string
	}{
		{"the first due node", "A B", nil, fake{}, start, "A"},
		{"beside a running node", "A B", past{running("A")}, fake{}, start, "B"},
		{"beside a waiting node", "A B", past{asks("A")}, fake{}, start, "B"},
		{"beside a failure that does not halt", "A B", past{failed("A")}, fake{}, start, "B"},
		{"beside a node without room", "A B", nil, fake{cramped: []string{"A"}}, start, "B"},
		{"beside an engaged each node", "A B", past{pair}, fake{engagedOn: "A"}, start, "B"},
		{"blocked once the wave has begun", "A B", past{running("A")}, fake{obstacle: true}, start, "B"},
		{"the first due item", "A", past{pair}, fake{}, start, "A/0"},
		{"beside a running item", "A", past{pair, running("A/0")}, fake{}, start, "A/1"},
		{"an item that asks frees its place", "A", past{oneAtATime, asks("A/0")}, fake{}, start, "A/1"},
		{"a needed item first", "A", past{firstNeedsSecond}, fake{}, start, "A/1"},
		{"an item whose needs are done", "A", past{firstNeedsSecond, done("A/1")}, fake{}, start, "A/0"},

		{"blocked before the wave", "A", nil, fake{obstacle: true}, block, "graph"},
		{"blocked with nothing due", "", nil, fake{obstacle: true}, block, "graph"},
		{"an unlisted each node", "A", nil, fake{each: "A"}, list, "A"},
		{"every item done", "A", past{pair, done("A/0"), done("A/1")}, fake{}, collect, "A"},
		{"no items", "A", past{listed("A", 0)}, fake{}, collect, "A"},
		{"every item done while stopping", "A", past{pair, done("A/0"), done("A/1")}, fake{stopping: true}, collect, "A"},
		{"every item done in a halted wave", "A B", past{pair, done("A/0"), done("A/1"), halted("B")}, fake{}, collect, "A"},
		{"every node done", "A B", past{done("A"), done("B")}, fake{}, advance, "graph"},
		{"every node done while stopping", "A", past{done("A")}, fake{stopping: true}, advance, "graph"},
		{"nothing due", "", nil, fake{}, finish, "graph"},

		{"a failed node beside a done one", "A B", past{failed("A"), done("B")}, fake{}, giveUp, "graph"},
		{"a failed node beside a waiting one", "A B", past{asks("B"), failed("A")}, fake{}, giveUp, "graph"},
		{"a halted wave with a due node", "A B", past{halted("A")}, fake{}, giveUp, "graph"},
		{"a halted wave with an unlisted node", "A B", past{halted("A")}, fake{each: "B"}, giveUp, "graph"},
		{"a halted wave with a pausing node", "A B", past{pauses("B"), halted("A")}, fake{}, giveUp, "graph"},
		{"a failed item beside a done one", "A", past{pair, failed("A/0"), done("A/1")}, fake{}, giveUp, "A"},
		{"halted items", "A", past{pair, halted("A/0")}, fake{}, giveUp, "A"},
		{"an item that needs a failed one", "A", past{firstNeedsSecond, failed("A/1")}, fake{}, giveUp, "A"},

		{"a running node", "A", past{running("A")}, fake{}, attend, ""},
		{"an engaged graph", "A", nil, fake{engagedOn: "graph", obstacle: true}, attend, ""},
		{"an engaged each node", "A", past{pair}, fake{engagedOn: "A"}, attend, ""},
		{"no room for a node", "A", nil, fake{cramped: []string{"A"}}, attend, ""},
		{"no room for an item", "A", past{pair}, fake{cramped: []string{"A/0"}}, attend, ""},
		{"the item limit", "A", past{oneAtATime, running("A/0")}, fake{}, attend, ""},
		{"an item that needs a running one", "A", past{firstNeedsSecond, running("A/1")}, fake{}, attend, ""},
		{"a waiting node beside a running one", "A B", past{running("A"), asks("B")}, fake{}, attend, ""},
		{"a failed node beside a running one", "A B", past{running("B"), failed("A")}, fake{}, attend, ""},
		{"a halted wave with a running node", "A B C", past{running("B"), halted("A")}, fake{}, attend, ""},
		{"a halted wave with a running item", "A B", past{pair, running("A/0"), halted("B")}, fake{}, attend, ""},
		{"stopping with a running node", "A B", past{running("A")}, fake{stopping: true}, attend, ""},
		{"stopping with a running item", "A", past{pair, running("A/0")}, fake{stopping: true}, attend, ""},
		{"a withdrawn graph with a running node", "A B", past{running("A"), moved("graph", journal.Withdrawn)}, fake{}, attend, ""},

		{"a waiting node", "A B", past{asks("A"), done("B")}, fake{}, rest, ""},
		{"an item that needs a waiting one", "A", past{firstNeedsSecond, asks("A/1")}, fake{}, rest, ""},
		{"a pausing item keeps its place", "A", past{oneAtATime, pauses("A/0")}, fake{}, rest, ""},
		{"a failed node beside a pausing one", "A B", past{pauses("B"), failed("A")}, fake{}, rest, ""},
		{"blocked and already interrupted", "A", past{waits("graph", journal.Interrupt)}, fake{obstacle: true}, rest, ""},
		{"stopping with a due node", "A", nil, fake{stopping: true}, rest, ""},
		{"stopping with a due item", "A", past{pair}, fake{stopping: true}, rest, ""},
		{"stopping with an unlisted node", "A", nil, fake{each: "A", stopping: true}, rest, ""},
		{"stopping with nothing due", "", nil, fake{stopping: true}, rest, ""},
		{"a failed graph", "A B", past{halted("A"), failed("graph")}, fake{}, rest, ""},
		{"a finished graph", "", past{done("graph")}, fake{}, rest, ""},
		{"a withdrawn graph", "A", past{moved("graph", journal.Withdrawn)}, fake{}, rest, ""},
	} {
		t.Run(names[c.want]+"/"+c.name, func(t *testing.T) {
			got := nextMove(positionAfter(t, c.wave, c.past), c.outlook)
			if got.action != c.want || taskPath(got.task) != c.task {
				t.Errorf("got %s %q, want %s %q", names[got.action], taskPath(got.task), names[c.want], c.task)
			}
		})
	}
}
