package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// longUnit matches the days and weeks that [time.ParseDuration] does not know.
var longUnit = regexp.MustCompile(`[0-9.]+[dw]`)

// ParseAge reads a duration such as 90s, 12h, 30d or 2w.
func ParseAge(text string) (time.Duration, error) {
	inHours := longUnit.ReplaceAllStringFunc(strings.TrimSpace(text), func(part string) string {
		hours, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			hours *= 7
		}
		return strconv.FormatFloat(24*hours, 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(inHours)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not an age; write it as 90s, 15m, 12h, 30d or 2w", text)
	}
	return d, nil
}

// Seconds is a duration, in the unit that JSON readers expect.
type Seconds float64

// Go converts s.
func (s Seconds) Go() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// String rounds the duration to what a person cares about.
func (s Seconds) String() string {
	switch d := s.Go(); {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

// Usage is what was spent, on one Model if that is set.
type Usage struct {
	Model     string  `json:"model,omitempty"`
	Cost      float64 `json:"cost"`
	TokensIn  int     `json:"tokensIn"`
	TokensOut int     `json:"tokensOut"`
}

func newUsage(u journal.Usage) Usage {
	return Usage{Model: u.Model, Cost: u.Cost.Float(), TokensIn: u.TokensIn, TokensOut: u.TokensOut}
}

// String leaves out the model, and whatever is zero.
func (u Usage) String() string {
	var parts []string
	if u.Cost > 0 {
		parts = append(parts, "cost "+Amount(u.Cost))
	}
	if u.TokensIn > 0 || u.TokensOut > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens in, %d out", u.TokensIn, u.TokensOut))
	}
	return strings.Join(parts, ", ")
}

// Amount spells a cost in full, with no exponent.
func Amount(cost float64) string { return strconv.FormatFloat(cost, 'f', -1, 64) }

// Count spells a number of things, such as "1 thread" or "2 threads".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.Itoa(n) + " " + thing
}

// Clip shortens text to at most limit characters, and marks the cut.
func Clip(text string, limit int) string {
	count, last := 0, 0
	for i := range text {
		count++
		if count > limit {
			return text[:last] + "…"
		}
		last = i
	}
	return text
}

// Abridge returns at most limit of all, in order: the last of those that matter, and then the last of the others.
func Abridge[T any](all []T, limit int, matters func(*T) bool) []*T {
	kept := make([]bool, len(all))
	for _, wanted := range [...]bool{true, false} {
		for i := len(all) - 1; i >= 0 && limit > 0; i-- {
			if matters(&all[i]) == wanted {
				kept[i] = true
				limit--
			}
		}
	}
	var some []*T
	for i := range all {
		if kept[i] {
			some = append(some, &all[i])
		}
	}
	return some
}

func utc(t journal.Time) time.Time { return t.Go().UTC() }
