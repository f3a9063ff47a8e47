package graphtest_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/internal/tests/graphs/shop"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type steps = map[faulty.DiamondNode]func(context.Context, *faulty.State) error

var nodes = []faulty.DiamondNode{faulty.DiamondNodeFirst, faulty.DiamondNodeLeft, faulty.DiamondNodeRight, faulty.DiamondNodeLast}

// A ledger is the outside world. It takes each key once.
type ledger map[string]bool

func (l ledger) careful(ctx context.Context, s *faulty.State) error {
	id := runtime.Info(ctx).ExecutionID()
	l[id], s.Values[id] = true, "paid as "+id
	return nil
}

func (l ledger) careless(context.Context, *faulty.State) error {
	l["payment "+strconv.Itoa(len(l))] = true
	return nil
}

// A diamond is a crash test of [faulty.Diamond].
type diamond struct {
	// start is called each time the program starts.
	start func(ledger) steps
	opts  []runtime.Option
	cues  []graphtest.CrashOption
}

func (d diamond) crash(t testing.TB) {
	graphtest.Crash(t, faulty.State{Values: map[string]string{}}, func() graphtest.World[faulty.State] {
		l := ledger{}
		return graphtest.World[faulty.State]{
			Graph: func(store checkpoint.Store) *runtime.Graph[faulty.State] {
				return faulty.NewDiamondGraph(&faulty.Diamond{Steps: d.start(l)}, store, d.opts...)
			},
			Effects: func() []string { return slices.Collect(maps.Keys(l)) },
		}
	}, d.cues...)
}

// allCarefulBut makes every node idempotent but one.
func allCarefulBut(careless faulty.DiamondNode) func(ledger) steps {
	return func(l ledger) steps {
		s := steps{}
		for _, node := range nodes {
			s[node] = l.careful
		}
		s[careless] = l.careless
		return s
	}
}

func TestPassesIdempotentNodes(t *testing.T) {
	diamond{start: allCarefulBut("")}.crash(t)
	diamond{start: allCarefulBut(""), opts: []runtime.Option{runtime.WithKeys(make([]byte, 32))}}.crash(t)
}

func TestNamesTheNodeThatRepeatsAnEffect(t *testing.T) {
	for _, node := range nodes {
		t.Run(string(node), func(t *testing.T) {
			wantComplaint(t, diamond{start: allCarefulBut(node)}.crash,
				fmt.Sprintf("Crash: %s ran again, following a crash just before", node), `extra: effect "payment`)
		})
	}
}

func TestNamesTheNodeInASubgraph(t *testing.T) {
	wantComplaint(t, diamond{start: func(l ledger) steps {
		inner := faulty.NewDiamondGraph(&faulty.Diamond{Steps: steps{faulty.DiamondNodeRight: l.careless}}, checkpoint.Discard)
		return steps{faulty.DiamondNodeFirst: func(ctx context.Context, _ *faulty.State) error {
			_, err := runtime.Call(ctx, "inner", inner, faulty.State{})
			return err
		}}
	}}.crash, "Right and First ran again")
}

func TestNamesTheNodeWhoseResultChanges(t *testing.T) {
	wantComplaint(t, diamond{start: func(l ledger) steps {
		return steps{faulty.DiamondNodeLeft: func(_ context.Context, s *faulty.State) error {
			s.Values["stock"] = strconv.FormatBool(!l["taken"])
			l["taken"] = true
			return nil
		}}
	}}.crash, "Left ran again", `missing: state /Values/stock = "true"`, `extra: state /Values/stock = "false"`)
}

func TestNamesTheNodeThatReliesOnMemory(t *testing.T) {
	wantComplaint(t, diamond{start: func(ledger) steps {
		var unsaved string
		return steps{
			faulty.DiamondNodeRight: func(context.Context, *faulty.State) error { unsaved = "token"; return nil },
			faulty.DiamondNodeLast: func(ctx context.Context, _ *faulty.State) error {
				if unsaved == "" && runtime.Info(ctx).Recovered() {
					return errors.New("no token")
				}
				return nil
			},
		}
	}}.crash, "Last gave another result", "no token")
}

func TestCatchesAQuestionThatChanges(t *testing.T) {
	wantComplaint(t, diamond{start: func(ledger) steps {
		return steps{faulty.DiamondNodeLast: func(ctx context.Context, _ *faulty.State) error {
			_, err := runtime.Ask[shop.Approval](ctx, "go", "Go on with attempt "+runtime.Info(ctx).AttemptID()+"?")
			return err
		}}
	}, cues: []graphtest.CrashOption{graphtest.Answer("go", shop.Approval{})}}.crash,
		`even with no crash, the run ends yielded: Last waits for a graphtest.Answer("go")`)
}

func TestParallelWaits(t *testing.T) {
	ask := func(ctx context.Context, s *faulty.State) error {
		a, err := runtime.Ask[shop.Approval](ctx, "go", "Go on?", runtime.Within(time.Hour))
		s.Values[runtime.Info(ctx).NodeName()] = fmt.Sprint(a, err)
		return nil
	}
	diamond{
		start: func(ledger) steps { return steps{faulty.DiamondNodeLeft: ask, faulty.DiamondNodeRight: ask} },
		cues:  []graphtest.CrashOption{graphtest.Expire("go"), graphtest.Answer("go", shop.Approval{OK: true})},
	}.crash(t)
}

func TestPassesANodeThatRefusesToRunAgain(t *testing.T) {
	diamond{start: allCarefulBut(faulty.DiamondNodeLeft), opts: []runtime.Option{runtime.WithCrashRecovery(runtime.FailOnCrash)}}.crash(t)
}

func TestIgnore(t *testing.T) {
	var clock int64
	d := diamond{start: func(ledger) steps {
		return steps{faulty.DiamondNodeFirst: func(_ context.Context, s *faulty.State) error {
			clock++
			s.Times = append(s.Times, time.Unix(clock, 0))
			return nil
		}}
	}}
	wantComplaint(t, d.crash, "two runs differ even with no crash", "state /Times/0")
	for _, path := range []string{"/Times", "/Times/*", "Times/0"} {
		d.cues = []graphtest.CrashOption{graphtest.Ignore(path)}
		d.crash(t)
	}
}

func TestMistakesInTheTest(t *testing.T) {
	nothing := func(ledger) steps { return nil }
	wantComplaint(t, diamond{start: nothing, cues: []graphtest.CrashOption{graphtest.Wake("nap")}}.crash, `Wake("nap") was not used`)
	wantComplaint(t, diamond{start: nothing, opts: []runtime.Option{runtime.WithBudget(-1)}}.crash, "not a budget")
	wantComplaint(t, func(t testing.TB) {
		graphtest.Crash(t, faulty.State{}, func() graphtest.World[faulty.State] {
			return graphtest.World[faulty.State]{Graph: func(checkpoint.Store) *runtime.Graph[faulty.State] {
				return faulty.NewDiamondGraph(&faulty.Diamond{}, checkpoint.Discard)
			}}
		})
	}, "the store that it is given")
}
