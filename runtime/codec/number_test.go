package codec

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// TestShortDecimals holds the shortcuts for floats to what strconv gives.
func TestShortDecimals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		f := float64(random.Int64N(int64(math.Pow10(1+random.IntN(17))))) / math.Pow10(random.IntN(9))
		text := string(PutFloat64(nil, nil, &f))
		if want := strconv.FormatFloat(f, 'f', -1, 64); f >= 1e-6 && text != want {
			t.Fatalf("wrote %s, want %s", text, want)
		}
		if got := (&Reader{s: []byte(text)}).float(64); got != f {
			t.Fatalf("read %s as %v", text, got)
		}
	}
}
