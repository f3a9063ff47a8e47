//go:build cgo

package formattest

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/tests/formattest/earlier"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

var write = flag.Bool("write", false, "write the fixtures of the current format")

// victimVariable gives the store's address to the process that is to be killed.
const victimVariable = "FORMATTEST_VICTIM"

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestWrite(t *testing.T) {
	if address := os.Getenv(victimVariable); address != "" {
		dieAtWork(t, openStore(t, address))
	}
	if !*write {
		t.Skip("the fixtures are written only with -write")
	}
	path, url := filepath.Join(t.TempDir(), sqliteFile), pgtest.New(t).URL()
	populate(t, path)
	populate(t, url)

	file, err := os.ReadFile(path) // closing the store has moved the WAL into it
	ok(t, err)
	ok(t, pgtest.Exec(url, `UPDATE takeln.takeln_owners SET expires = '2000-01-01Z'`))
	tool, err := pgtest.Binary("pg_dump")
	ok(t, err)
	cmd := exec.Command(tool, "--schema=takeln", "--inserts", "--no-owner", "--no-privileges", url)
	cmd.Stderr = t.Output()
	dump, err := cmd.Output()
	ok(t, err)
	// Without psql's own commands, any client can restore it.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`).ReplaceAll(dump, nil)

	ok(t, os.MkdirAll(current, 0o755))
	ok(t, os.WriteFile(filepath.Join(current, sqliteFile), file, 0o644))
	ok(t, os.WriteFile(filepath.Join(current, postgresFile), dump, 0o644))
}

func populate(t *testing.T, address string) {
	victim := exec.Command(os.Args[0], "-test.run=^TestWrite$")
	victim.Env = append(os.Environ(), victimVariable+"="+address)
	if output, err := victim.CombinedOutput(); err == nil || len(output) > 0 {
		t.Fatalf("the victim was not killed: %v\n%s", err, output)
	}
	// The bubble's clock stands in the year 2000, so each pause is over whenever the fixture is read.
	synctest.Test(t, func(t *testing.T) { stagePauses(t, openStore(t, address)) })
	t.Run("stage", func(t *testing.T) { stage(t, openStore(t, address)) })
	t.Run("chat", func(t *testing.T) { stageChat(t, openStore(t, address)) })
	t.Run("deal", func(t *testing.T) { stageDeal(t, openStore(t, address)) })
	t.Run("schedule", func(t *testing.T) { stageSchedule(t, openStore(t, address)) })
	t.Run("toll", func(t *testing.T) { stageToll(t, openStore(t, address)) })
}

// A scene brings one thread to where it is to be saved.
type scene struct {
	t     *testing.T
	store checkpoint.Store
	id    string
	graph *runtime.Graph[Order]
	last  runtime.Result[Order]
}

func newScene(t *testing.T, store checkpoint.Store, id string, shop Shop) *scene {
	if shop.Hook == nil {
		shop.Hook = func(context.Context, string) error { return nil }
	}
	return &scene{t: t, store: store, id: id, graph: newGraph(id, store, shop)}
}

func (s *scene) reach(res runtime.Result[Order], err error) *scene {
	ok(s.t, err)
	s.last = res
	return s
}

func (s *scene) run(opts ...runtime.Option) *scene {
	return s.reach(s.graph.Run(s.t.Context(), s.id, initial(s.id), opts...))
}

func (s *scene) resume() { s.reach(s.graph.Resume(s.t.Context(), s.id)) }

func (s *scene) approve(opts ...runtime.Option) *scene {
	opts = append(opts, runtime.WithActor("editor"))
	return s.reach(s.graph.ResumeWithInput(s.t.Context(), s.id, s.last.Questions[0].ID, Approval{By: savedApprover}, opts...))
}

func (s *scene) pay() *scene {
	ok(s.t, s.graph.Signal(s.t.Context(), s.id, "payment", Payment{Cents: savedCents}, runtime.WithRequestID("payment-1")))
	return s
}

// rename updates the customer.
func (s *scene) rename() *scene {
	ok(s.t, s.graph.Update(s.t.Context(), s.id, func(o *Order) error {
		o.Customer = strings.ToUpper(o.Customer)
		return nil
	}))
	return s
}

func failingAt(failing string, err error) Shop {
	return Shop{Hook: func(_ context.Context, step string) error {
		if step == failing {
			return err
		}
		return nil
	}}
}

func stagePauses(t *testing.T, store checkpoint.Store) {
	for _, id := range []string{"sleeping", "retimed"} {
		newScene(t, store, id, Shop{Cooling: time.Hour}).run().pay().approve()
	}
	newScene(t, store, "retimed", Shop{Cooling: 2 * time.Hour}).rename().resume()

	s := newScene(t, store, "retrying", failingAt("Reserve", runtime.RetryAfter(errors.New("the shelves are being counted"), time.Hour)))
	s.run(runtime.Detach()).reach(s.graph.Wake(t.Context(), s.id))
}

func stage(t *testing.T, store checkpoint.Store) {
	ctx := t.Context()
	at := func(id string) *scene { return newScene(t, store, id, Shop{}) }

	at("detached").run(runtime.Detach(), runtime.WithBudget(2.5), runtime.WithLimits(runtime.Limits{MaxSteps: 50}))
	at("asking").run()
	at("complete").run().approve().pay().resume()
	at("sealed").run().approve().pay()
	ok(t, at("cancelled").run().graph.Cancel(ctx, "cancelled"))

	s := at("unread").run()
	_, err := thread.Store{Backend: store}.Answer(ctx, s.id, thread.Reply{
		Question: s.last.Questions[0].ID, Value: []byte(`{"By":"` + savedApprover + `"}`),
	})
	ok(t, err)
	newScene(t, contested{store}, s.id, Shop{}).pay()

	s = at("awaiting").run()
	ok(t, s.graph.Signal(ctx, s.id, "payment", runtime.JSON([]byte(`"not a payment"`))))
	s.approve()

	s = at("continued").run().pay().approve()
	s.reach(s.graph.Continue(ctx, s.id, newTurn, runtime.WithRequestID("turn-2")))

	at("interrupted").run(runtime.WithInterruptBefore(ShopNodeApprove)).rename()
	at("set-aside").run().rename().approve()

	for _, id := range []string{"failed", "updated"} {
		s = newScene(t, store, id, failingAt("Send", errors.New("the van has broken down")))
		if _, err := s.graph.Run(ctx, id, initial(id), runtime.WithWaveFailure(runtime.ContinueOnError)); !errors.Is(err, runtime.ErrPartialWave) {
			t.Fatal(err)
		}
	}
	at("updated").rename()

	s = newScene(t, store, "overran", Shop{Hook: func(ctx context.Context, _ string) error {
		return runtime.Spend(ctx, runtime.Usage{Model: "clerk", Cost: specimens["overran"].tip})
	}})
	if _, err := s.graph.Run(ctx, s.id, initial(s.id)); !errors.Is(err, runtime.ErrBudget) {
		t.Fatal(err)
	}

	s = at("relisted").run(runtime.WithInterruptBefore(ShopNodePrice))
	for _, items := range [][]string{{"cake"}, initial(s.id).Items} {
		ok(t, s.graph.Update(ctx, s.id, func(o *Order) error {
			o.Items = items
			return nil
		}))
	}

	s = at("pruned").run().pay().approve(runtime.WithInterruptBefore(ShopNodePay))
	_, err = newGraph(s.id, narrowed{store, s.id}, Shop{}).Prune(ctx, runtime.Retention{KeepLast: 1})
	ok(t, err)

	for _, id := range []string{"earlier", "rebased"} {
		first := earlier.Order{Customer: id, Items: initial(id).Items}
		_, err = earlier.NewShopGraph(&earlier.Shop{}, store).Run(ctx, id, first, runtime.WithInterruptBefore(earlier.ShopNodeReceive))
		ok(t, err)
	}
	at("rebased").resume()
}

// contested gives no lease, so a sender leaves its message in the inbox.
type contested struct{ checkpoint.Store }

func (contested) Acquire(context.Context, string, checkpoint.Holder) (checkpoint.Lease, error) {
	return nil, checkpoint.ErrHeld
}

// narrowed lists only one customer's threads.
type narrowed struct {
	checkpoint.Store
	customer string
}

func (n narrowed) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	q.Index = map[string]string{"Customer": n.customer}
	return n.Store.List(ctx, q)
}

// dieAtWork kills the process while one thread is in its first node, and another is half through a wave.
func dieAtWork(t *testing.T, store checkpoint.Store) {
	var blocked sync.WaitGroup
	block := func(id string, steps ...string) {
		blocked.Add(len(steps))
		go newScene(t, store, id, Shop{Hook: func(ctx context.Context, step string) error {
			for _, last := range steps {
				if step == last {
					blocked.Done()
					<-ctx.Done()
				}
			}
			return nil
		}}).graph.Run(t.Context(), id, initial(id)) //nolint:errcheck // it never returns
	}
	block("killed", "Take")
	block("mid-wave", "cake", "Send")
	blocked.Wait()
	for reserved := false; !reserved; time.Sleep(time.Millisecond) {
		v, err := thread.Store{Backend: store}.Load(t.Context(), "mid-wave")
		ok(t, err)
		reserved = v.Root.Children[0].State == journal.Done
	}
	self, err := os.FindProcess(os.Getpid())
	ok(t, err)
	ok(t, self.Kill())
	select {}
}
