package main

import (
	"context"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func brokerShell(t *testing.T, b *deal.Broker) (*shell, *runtime.Graph[deal.Deal]) {
	store, path := sample.SQLite(t)
	s := newShell(t, path)
	s.env[envKeys], b.Secret = hex.EncodeToString(sample.Key), sample.Secret
	return s, deal.NewBrokerGraph(b, store, runtime.WithKeys(sample.Key))
}

func TestBranchesAndARace(t *testing.T) {
	s, g := brokerShell(t, &deal.Broker{})
	setting := runtime.NodeConfig{Timeout: 30 * time.Second, Retry: runtime.RetryPolicy{MaxAttempts: 5}, Budget: math.Inf(1)}
	res := sample.Run(t, g, "a", deal.Deal{Parts: []string{"rope"}, Patience: time.Hour}, runtime.Yielded, runtime.WithNode(deal.BrokerNodePrice, setting))

	s.says(0, "yielded  Sign", "list")
	for _, want := range []string{
		"Sign waits for whichever comes first, in the branch Draft:\n", `the end of the sleep "late", at `,
		"Price: timeout 30s, 5 attempts, no budget\n",
		"Branch Draft  waiting  cost 1.25\n  past Draft; Sign waiting\n", "~ /Total 40, was 0\n",
		"Branch Credit  done  cost 2\n  past Rate; has reached Close\n", `~ /Report "[secret]"`, "State before the branches\n",
	} {
		s.says(0, want, "show", "a")
	}
	s.says(0, `"nodes":[{"name":"Sign","status":"waiting"}]`, "show", "a", "--json")
	s.says(0, `It is withdrawn by the signal "retracted", or the end of the sleep "late"`, "questions")
	s.says(0, "Branch Credit: Credit, Rate\n       including 1 step, cost 0.25\n", "history", "a")
	s.says(0, `cost 0.25: {"Part":"rope","Price":40,"Token":"[secret]"}`, "history", "a", "--full")

	s.stdin = `{"Reason":"too dear"}`
	s.says(0, "saved", "signal", "a", "retracted", "-")
	s.says(0, `For Sign, the signal "retracted" came first, which withdrew "sign", "late"`, "show", "a")
	s.says(0, "No open questions", "questions", "a")
	s.stdin = `{"Name":"Ada"}`
	s.says(exitFailed, "came first", "answer", "a", res.Questions[0].ID, "-")
}

func TestManyStepsAreAbridged(t *testing.T) {
	const parts = 30
	priced := 0
	s, g := brokerShell(t, &deal.Broker{Work: func(_ context.Context, node deal.BrokerNode) error {
		if node != deal.BrokerNodePrice {
			return nil
		}
		if priced++; priced == parts {
			return errors.New(sample.Hostile)
		}
		return nil
	}})
	var d deal.Deal
	for i := range parts {
		d.Parts = append(d.Parts, strconv.Itoa(i))
	}
	d.Parts[parts-2] = sample.Hostile
	sample.Run(t, g, "a", d, runtime.Failed)

	s.says(0, "Steps of Draft, in the branch Draft\n  12 of 30; see --full\n"+`  Price("18"): done, 1 attempt, cost 0.25: {"Part":"18"`, "show", "a")
	s.says(0, `Price("29"): failed, 1 attempt`, "show", "a")
	s.says(0, `Price("0"): done`, "show", "a", "--full")
	s.says(0, `Draft › Price("29"), attempt 1`, "history", "a")
	if got := decode[struct{ Callers []report.Caller }](s, "show", "a").Callers; len(got) != 1 || len(got[0].Steps) != parts {
		t.Errorf("the callers are %+v", got)
	}
	for _, args := range [][]string{{"show", "a"}, {"show", "a", "--full"}, {"show", "a", "--json"}, {"history", "a"}, {"show", "a", "--stage=2"}} {
		out, _ := s.run(0, args...)
		if i := strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !harmless(r) }); i >= 0 {
			t.Errorf("takeln %q printed %q", args, out[i:])
		}
	}
}
