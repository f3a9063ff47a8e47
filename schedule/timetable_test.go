package schedule

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/ledger"
)

var seeds = flag.Int("seeds", 300, "how many drawn lines to compare with the reference")

func timetableOf(spec, zone string) (timetable, error) {
	return newTimetable(ledger.Terms{Spec: tidyLine(spec), Zone: zone})
}

func TestLinesAsPeopleTypeThem(t *testing.T) {
	from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC) // a Friday
	for want, specs := range map[string][]string{
		"2027-01-01 02:30:00, 2027-01-02 02:30:00": {"30 2 * * *", "  30   2 * * *  ", "30\t2\t*\t*\t*\n", "30 02 * * *\r\n", "30\u00a02 * * *", "0 30 2 * * ?", "30 2 ? * *"},
		"2027-01-03 00:00:00, 2027-01-10 00:00:00": {"0 0 * * 0", "0 0 * * 7", "0 0 * * sun", "0 0 * * SUN", "0 0 * * Sunday", "@weekly"},
		"2027-01-02 00:00:00, 2027-01-03 00:00:00": {"@daily", " @Daily\n", "@midnight", "0 0 * * 6-7", "0 0 * * Sat-Sun", "0 0 * * saturday, sunday", "0 0 * * FRI-MON"},
		"2027-01-04 09:00:00, 2027-01-05 09:00:00": {"0 9 * * Mon-Thu", "0 9 * * monday-wednesday", "0 9 * * Mon–Thurs", "0 0 9 ? * Mon,Tues", "0 9 4 , 5 * *"},
		"2027-07-01 00:00:00, 2027-09-01 00:00:00": {"0 0 1 jul,SEP *", "0 0 1 July, September *", "0 0 1 Jul,Sept *", "0 0 1 7-9/2 *"},
		"2027-01-01 00:00:20, 2027-01-01 00:00:40": {"*/20 * * * * *", "0/20 * * * * ?"},
		"2027-01-08 00:00:00, 2027-01-13 00:00:00": {"0 0 13 * fri"},  // either day will do
		"2027-01-15 00:00:00, 2027-01-29 00:00:00": {"0 0 */2 * fri"}, // but after a star, both must
		"2027-01-31 00:00:00, 2027-02-28 00:00:00": {"0 0 L * *"},
		"2027-01-15 00:00:00, 2027-02-19 00:00:00": {"0 0 * * FRI#3", "0 0 0 ? * FRI#3", "0 0 * * 5#3"},
		"2027-01-29 00:00:00, 2027-02-26 00:00:00": {"0 0 * * FRI#L", "0 0 LW * *"},
		"2028-02-29 00:00:00, 2032-02-29 00:00:00": {"0 0 29 2 *"},
		"2044-02-29 00:00:00, 2072-02-29 00:00:00": {"0 0 * 2 mon#5"},
	} {
		for _, spec := range specs {
			tt, err := timetableOf(spec, "UTC")
			if err != nil {
				t.Errorf("%q: %v", spec, err)
				continue
			}
			first := tt.after(from)
			if got := first.Format(time.DateTime) + ", " + tt.after(first).Format(time.DateTime); got != want {
				t.Errorf("%q comes at %s, want %s", spec, got, want)
			}
		}
	}
}

func TestBadLines(t *testing.T) {
	for spec, want := range map[string]string{
		" \n": "empty", "* * * *": "it has 4", "0 0 12 * * ? 2030": "it has 7", "30 2 * * * backup.sh": "backup.sh",
		"60 * * * *": "above maximum (59)", "0 24 * * *": "above maximum (23)", "0 0 0 * *": "below minimum (1)", "0 0 * * 8": "above maximum (7)",
		"*/0 * * * *": "positive", "*/90 * * * *": "step (90)", "0 0 * * funday": `its weekday is "funday"`, "0 0 25 * * *": `its hour is "25"`,
		"0 15 10 ? * 6#3": "Quartz", "0 0 9 ? * 2-6": "Quartz", "0 9 ? * mon,3": "Quartz", "0 0 1,* * fri": "star in it", "0 0 1 * 1,*/2": "star in it",
		"0 0 30 2 *": "never occurs", "0 0 31 apr,jun *": "never occurs", "0 0 30W 2 *": "no date matches",
		", * * * *": "it has 4", "1,,2 * * * *": "empty place", "0 0 * * 1,": "empty place", "*-5 * * * *": "range must begin",
		"0 12 * * ? *": "there is no year", "0 9 ? * MON *": "there is no year",
		"TZ=UTC": "in Zone", "CRON_TZ=Asia/Tokyo 0 0 * * *": "in Zone",
		"@every 5m": "*/5 * * * *", "@reboot": "shorthands are", "@manual": "shorthands are", "@daily 5": "shorthands are",
	} {
		if _, err := timetableOf(spec, "UTC"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want an error with %q", spec, err, want)
		}
	}
}

// A drawnField is a field of a cron line, and the values that it was built to match.
type drawnField struct {
	text   string
	values []int
}

func (f drawnField) has(v int) bool { return slices.Contains(f.values, v) }

// drawField favours the values near likely, so that lines meet the changes of the clocks.
func drawField(r *rand.Rand, low, high, likely int) (f drawnField) {
	near := func() int { return min(max(likely+r.IntN(3)-1, low), high) }
	from, to, step := low, high, 1
	switch r.IntN(6) {
	case 0, 1:
		f.text = "*"
	case 2:
		step = 2 + r.IntN((high-low)/2)
		f.text = fmt.Sprint("*/", step)
	case 3:
		from = near()
		to = from + r.IntN(high-from+1)
		f.text = fmt.Sprint(from, "-", to)
	default:
		a, b := near(), low+r.IntN(high-low+1)
		return drawnField{fmt.Sprint(a, ",", b), []int{a, b}}
	}
	for v := from; v <= to; v += step {
		f.values = append(f.values, v)
	}
	return f
}

type drawnLine struct{ minute, hour, day, month, weekday drawnField }

func (l *drawnLine) matches(reading time.Time) bool {
	day, weekday := l.day.has(reading.Day()), l.weekday.has(int(reading.Weekday()))
	either := l.day.text[0] != '*' && l.weekday.text[0] != '*'
	return l.minute.has(reading.Minute()) && l.hour.has(reading.Hour()) && l.month.has(int(reading.Month())) &&
		(day && weekday || either && (day || weekday))
}

// reference watches a clock minute by minute.
func (l *drawnLine) reference(zone *time.Location, from, to time.Time) (times []time.Time) {
	read := func(t time.Time) time.Time {
		t = t.In(zone)
		return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
	}
	highest := read(from)
	var skipped []time.Time
	for t := from.Add(time.Minute); t.Before(to); t = t.Add(time.Minute) {
		reading := read(t)
		for gap := highest.Add(time.Minute); gap.Before(reading); gap = gap.Add(time.Minute) {
			skipped = append(skipped, gap)
		}
		fresh := reading.After(highest)
		due := l.matches(reading) && (fresh || len(l.hour.values) == 24)
		if len(skipped) > 0 {
			due, skipped = due || l.matches(skipped[0]), skipped[1:]
		}
		if due {
			times = append(times, t.UTC())
		}
		if fresh {
			highest = reading
		}
	}
	return times
}

func TestTimesMatchAReference(t *testing.T) {
	zones := []string{
		"Europe/Paris", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "America/Havana",
		"Antarctica/Troll", "Africa/Casablanca", "Pacific/Chatham", "Asia/Kathmandu", "Europe/Dublin",
	}
	compared := 0
	for seed := range uint64(*seeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		name, year := zones[r.IntN(len(zones))], 2020+r.IntN(30)
		event := time.Date(year, time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, time.UTC)
		if r.IntN(30) == 0 {
			name, event = "Pacific/Apia", time.Date(2011, 12, 1, 0, 0, 0, 0, time.UTC) // it had no 30 December
		}
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		if _, change := event.In(zone).ZoneBounds(); r.IntN(8) == 0 {
			event = time.Date(year/4*4, 12, 31, 12, 0, 0, 0, time.UTC)
		} else if change.Year() > 1 && change.Second() == 0 {
			event = change
		}
		at := event.Add(-time.Minute).In(zone)
		l := drawnLine{
			drawField(r, 0, 59, 15*r.IntN(4)), drawField(r, 0, 23, (at.Hour()+r.IntN(2))%24), drawField(r, 1, 31, at.Day()),
			drawField(r, 1, 12, int(at.Month())), drawField(r, 0, 6, int(at.Weekday())),
		}
		spec := strings.Join([]string{l.minute.text, l.hour.text, l.day.text, l.month.text, l.weekday.text}, " ")
		from, to := event.Add(-36*time.Hour), event.Add(36*time.Hour)
		want := l.reference(zone, from, to)
		tt, err := timetableOf(spec, name)
		if err != nil && len(want) == 0 && strings.Contains(err.Error(), "never occurs") {
			continue
		}
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		var got []time.Time
		for next := tt.after(from); next.Before(to); next = tt.after(next) {
			got = append(got, next)
		}
		if !slices.EqualFunc(got, want, time.Time.Equal) {
			t.Fatalf("seed %d: %q in %s around %v:\n got %v\nwant %v", seed, spec, name, event, got, want)
		}
		compared += len(want)
		for i := 0; i < 5 && len(want) > 1; i++ { // from between two times
			n := r.IntN(len(want) - 1)
			between := want[n].Add(time.Duration(r.Int64N(int64(want[n+1].Sub(want[n])))))
			if last, next := tt.lastUpTo(between, want[0]), tt.after(between); !last.Equal(want[n]) || !next.Equal(want[n+1]) {
				t.Fatalf("seed %d: %q in %s puts %v between %v and %v, want %v", seed, spec, name, between, last, next, want[n:n+2])
			}
		}
	}
	if compared < 10**seeds {
		t.Errorf("only %d times were compared", compared)
	}
	t.Logf("compared %d times", compared)
}
