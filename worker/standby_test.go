package worker_test

import (
	"context"
	"testing"

	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

// A caller gives up on a call while the standby is down, and repeats it in another process, which finds it on the primary.
func TestRepeatedCallWaitsForTheStandby(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	standby := server.Standby(t)
	s := siteAt(t, server.URL())
	type graph = *runtime.Graph[chores.Diary]
	asked, err := s.gate(nil).Run(t.Context(), "answer", chores.Diary{})
	ok(t, err)
	start(t, s.gate(nil), "signal", chores.Diary{})
	calls := map[string]func(context.Context, graph) error{
		"answer": func(ctx context.Context, g graph) error {
			_, err := g.ResumeWithInput(ctx, "answer", asked.Questions[0].ID, chores.Word{}, runtime.Detach())
			return err
		},
		"signal": func(ctx context.Context, g graph) error {
			return g.Signal(ctx, "signal", "word", chores.Word{}, runtime.WithRequestID("1"))
		},
	}

	ok(t, standby.Crash())
	defer standby.Boot() //nolint:errcheck // so that the stores can close if the test fails
	begin := func(ctx context.Context, process string, call func(context.Context, graph) error) <-chan error {
		g, result := siteAt(t, server.URL()+"&application_name="+process).gate(nil), make(chan error, 1)
		go func() { result <- call(ctx, g) }()
		eventually(t, process+" returns or waits for the standby", func() bool {
			return len(result) > 0 || s.waitsForStandby(process)
		})
		return result
	}
	var repeats []<-chan error
	for name, call := range calls {
		ctx, giveUp := context.WithCancel(t.Context())
		first := begin(ctx, name, call)
		giveUp()
		if receive(t, first) == nil {
			t.Fatalf("%s succeeded without the standby", name)
		}
		eventually(t, "the write shows on the primary", func() bool { return !s.waitsForStandby(name) })
		repeat := begin(t.Context(), name+"-again", call)
		if len(repeat) > 0 {
			t.Errorf("the repeated %s gave %v without the standby", name, <-repeat)
			continue
		}
		repeats = append(repeats, repeat)
	}
	ok(t, standby.Boot())
	for _, repeat := range repeats {
		ok(t, receive(t, repeat))
	}
}

func (s *site) waitsForStandby(process string) (waits bool) {
	s.Helper()
	ok(s, s.pool.QueryRow(s.Context(), `SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE wait_event = 'SyncRep' AND application_name = $1)`, process).Scan(&waits))
	return waits
}
