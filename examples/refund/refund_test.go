package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestRefunds(t *testing.T) {
	answered, ignored := claims[:len(claims)-1], claims[len(claims)-1:]
	for name, url := range map[string]func(testing.TB) string{"SQLite": func(testing.TB) string { return "" }, "Postgres": pgtest.URL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := url(t)
			expect := func(deadline time.Duration, claims []claim, lines ...string) {
				t.Helper()
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
				defer cancel()
				var out strings.Builder
				if err := run(ctx, url, deadline, claims, &out); err != nil {
					t.Fatalf("%v\n%s", err, &out)
				}
				for _, line := range lines {
					if !strings.Contains(out.String(), line+"\n") {
						t.Errorf("no %q in:\n%s", line, &out)
					}
				}
			}
			expect(time.Hour, answered,
				"hasty     paid",
				"patchy    Pay will try again: the gateway timed out",
				"patchy    paid",
				"closed    released, as Pay failed: the account is closed",
				"bouncing  released, as Settle failed: the payment came back",
				"stalled   cancelled, and every order was reversed",
				"doubtful  released, as it was turned down",
				"The provider paid 4600 cents, and still holds 0.")
			expect(100*time.Millisecond, ignored,
				"ignored   released, as nobody approved it in time",
				"The provider paid 0 cents, and still holds 0.")
		})
	}
}
