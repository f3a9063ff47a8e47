package graphtest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

// remind races until something other than the reminder wins, and returns the winners.
func remind(ctx context.Context) (keys []string, err error) {
	for key := "remind"; key == "remind" && err == nil; keys = append(keys, key) {
		key, err = runtime.First(ctx,
			runtime.Asking(new(deal.Signature), "sign", "Sign?", runtime.Within(24*time.Hour)),
			runtime.Awaiting(new(deal.Retraction), "retracted"),
			runtime.Sleeping("remind", time.Hour),
			runtime.Sleeping("late", 72*time.Hour))
	}
	return keys, err
}

func TestTheFirstCueThatFitsDecidesARace(t *testing.T) {
	sign, retract := graphtest.Answer("sign", deal.Signature{}), graphtest.Signal("retracted", deal.Retraction{})
	reminder, unfit := graphtest.Wake("remind"), graphtest.Signal("retracted", runtime.JSON([]byte("7")))
	for _, c := range []struct {
		cues []graphtest.Cue
		keys []string
		err  error
	}{
		{[]graphtest.Cue{sign}, []string{"sign"}, nil},
		{[]graphtest.Cue{reminder, reminder, sign}, []string{"remind", "remind", "sign"}, nil},
		{[]graphtest.Cue{reminder, retract}, []string{"remind", "retracted"}, nil},
		{[]graphtest.Cue{reminder, graphtest.Wake("late")}, []string{"remind", "late"}, nil},
		{[]graphtest.Cue{graphtest.Expire("sign")}, []string{"sign"}, runtime.ErrExpired},
		{[]graphtest.Cue{unfit, sign}, []string{"sign"}, nil},
		{nil, []string{""}, runtime.ErrWaiting},
	} {
		check := func(where string, keys []string, err error) {
			if !slices.Equal(keys, c.keys) || !errors.Is(err, c.err) {
				t.Errorf("%s gave %q, %v; want %q, %v", where, keys, err, c.keys, c.err)
			}
		}
		var opts []graphtest.Option
		for _, cue := range c.cues {
			opts = append(opts, cue)
		}
		ctx := graphtest.NewContext(t, opts...)
		keys, err := remind(ctx)
		check("a context", keys, err)
		if len(ctx.Questions()) != len(keys) || len(ctx.Sleeps()) != 2*len(keys) {
			t.Errorf("for %q, it asked %d times and slept %v", keys, len(ctx.Questions()), ctx.Sleeps())
		}

		graphtest.Play(t, faulty.State{}, func(store checkpoint.Store) *runtime.Graph[faulty.State] {
			return faulty.NewDiamondGraph(&faulty.Diamond{Steps: steps{faulty.DiamondNodeLast: func(ctx context.Context, _ *faulty.State) error {
				keys, err = remind(ctx)
				return err
			}}}, store)
		}, c.cues...)
		check("a run", keys, err)
	}
}

func TestACueThatLostIsLeftOver(t *testing.T) {
	wantComplaint(t, func(t testing.TB) {
		_, _ = remind(graphtest.NewContext(t, graphtest.Wake("late"), graphtest.Answer("sign", deal.Signature{})))
	}, `graphtest.Answer("sign") was not used: graphtest.Wake("late") came first`)
}

func TestASignalBeatsASleepThatIsOver(t *testing.T) {
	ctx := graphtest.NewContext(t, graphtest.Signal("retracted", deal.Retraction{}))
	key, err := runtime.First(ctx, runtime.SleepingUntil("late", time.Time{}), runtime.Awaiting(new(deal.Retraction), "retracted"))
	if key != "retracted" || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
}

func TestThenKeepsAQuestionOpenForItsReminders(t *testing.T) {
	var reminders int
	reminding := func(ctx context.Context, _ *faulty.State) error {
		_, err := runtime.Ask[deal.Signature](ctx, "sign", "Sign?")
		for n := 1; err != nil && runtime.Sleep(ctx, "remind", time.Hour) == nil; n++ {
			reminders = n
		}
		return err
	}
	got := graphtest.Play(t, faulty.State{}, func(store checkpoint.Store) *runtime.Graph[faulty.State] {
		return faulty.NewDiamondGraph(&faulty.Diamond{Steps: steps{faulty.DiamondNodeLast: reminding}}, store)
	}, graphtest.Wake("remind"), graphtest.Wake("remind"), graphtest.Then(), signed)
	if got.Status != runtime.Complete || reminders != 2 {
		t.Errorf("it is %s after %d reminders", got.Status, reminders)
	}
}
