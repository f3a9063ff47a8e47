package schedule

import (
	"testing"
	"time"

	"github.com/takeln/takeln/internal/ledger"
)

func TestAClockThatIsBehindRepeatsNothing(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	times, err := timetableOf("*/30 * * * *", "UTC")
	if err != nil {
		t.Fatal(err)
	}
	p := plan{Ledger: ledger.Ledger{Saves: 1, Through: noon, Next: noon.Add(time.Hour)}}
	p.declare(ledger.Terms{}, times, noon.Add(-3*time.Hour), 0)
	if want := noon.Add(30 * time.Minute); !p.Next.Equal(want) {
		t.Errorf("the next time is %v, want %v", p.Next, want)
	}
}
