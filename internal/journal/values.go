package journal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Time counts microseconds since 1970. Zero means none.
type Time int64

// At converts t, which is not the zero time.
func At(t time.Time) Time { return Time(max(t.UnixMicro(), 1)) }

// Now returns the current time.
func Now() Time { return At(time.Now()) }

// Add returns the first Time that is at least d after t.
func (t Time) Add(d time.Duration) Time {
	if d <= 0 {
		return t
	}
	return t + Time((d-1)/time.Microsecond+1)
}

// Go converts t, giving the zero time for zero.
func (t Time) Go() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t))
}

// An Amount is a cost with twelve exact decimal places, so that sums do not drift.
type Amount struct{ whole, picos int64 }

const (
	picosPerUnit = 1e12
	// MaxAmount is the largest cost or budget. Sums stop there.
	MaxAmount = 1e15
)

// NewAmount rounds x, which is between 0 and [MaxAmount], to an Amount. It goes
// by the shortest decimal that gives x, which is the number that the user wrote.
func NewAmount(x float64) Amount {
	if x == 0 {
		return Amount{}
	}
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', -1, 64), ".")
	// Both parts are digits alone, and short enough to fit.
	units, _ := strconv.ParseInt(whole, 10, 64)
	tenths, _ := strconv.ParseInt((fraction + "0000000000000")[:13], 10, 64)
	return Amount{whole: units}.Add(Amount{picos: (tenths + 5) / 10})
}

// Add returns a+b.
func (a Amount) Add(b Amount) Amount {
	picos := a.picos + b.picos
	return Amount{min(a.whole+b.whole+picos/picosPerUnit, MaxAmount), picos % picosPerUnit}
}

// Unlimited reports whether a is [MaxAmount], which as a budget means none.
func (a Amount) Unlimited() bool { return a.whole == MaxAmount }

// Exceeds reports whether a > b.
func (a Amount) Exceeds(b Amount) bool {
	return a.whole > b.whole || a.whole == b.whole && a.picos > b.picos
}

// Minus returns a-b, or zero if that would be negative.
func (a Amount) Minus(b Amount) Amount {
	if !a.Exceeds(b) {
		return Amount{}
	}
	return Amount{a.whole - b.whole - 1, picosPerUnit}.Add(Amount{picos: a.picos - b.picos})
}

// Float returns the float64 nearest to a.
func (a Amount) Float() float64 {
	if a.whole < 9000 { // the count of picos is then exact as a float64
		return float64(a.whole*picosPerUnit+a.picos) / picosPerUnit
	}
	x, _ := strconv.ParseFloat(fmt.Sprintf("%d.%012d", a.whole, a.picos), 64) // always well formed
	return x
}

func (a *Amount) code(c *coder) {
	number(c, &a.whole)
	number(c, &a.picos)
}

// Usage is what was spent on one model.
type Usage struct {
	Model               string
	Cost                Amount
	TokensIn, TokensOut int
}

// Add adds the cost and tokens of v to u.
func (u *Usage) Add(v Usage) {
	u.Cost = u.Cost.Add(v.Cost)
	u.TokensIn = addTokens(u.TokensIn, v.TokensIn)
	u.TokensOut = addTokens(u.TokensOut, v.TokensOut)
}

// addTokens does not overflow, as a negative count could not be read back.
func addTokens(a, b int) int { return max(a+b, a, b) }

func (u *Usage) code(c *coder) {
	text(c, &u.Model)
	u.Cost.code(c)
	number(c, &u.TokensIn)
	number(c, &u.TokensOut)
}

// addUsage adds u to a list that is sorted by model.
func addUsage(models []Usage, u Usage) []Usage {
	i, found := slices.BinarySearchFunc(models, u, func(a, b Usage) int { return cmp.Compare(a.Model, b.Model) })
	if !found {
		return slices.Insert(models, i, u)
	}
	models[i].Add(u)
	return models
}
