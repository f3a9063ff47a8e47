package codec

import (
	"strings"
	"sync"
	"time"
)

// A zone is what is saved of a time's location.
type zone struct {
	name   string
	offset int
	// fixed tells time.FixedZone("CET", 3600) from the CET that has summer time.
	fixed bool
}

func zoneOf(t time.Time) zone {
	switch t.Location() {
	case time.UTC:
		return zone{name: "UTC", fixed: true}
	case time.Local:
		_, offset := t.Zone()
		return zone{name: "Local", offset: offset}
	}
	short, offset := t.Zone()
	start, end := t.ZoneBounds()
	name := t.Location().String()
	return zone{name, offset, short == name && start.IsZero() && end.IsZero()}
}

// loadedZones maps names to locations, as time.LoadLocation reads a file each time.
var loadedZones sync.Map

// place returns t in the zone. Where this machine knows no such zone, or its
// local one differs, the offset stands in.
func (z zone) place(t time.Time) time.Time {
	switch {
	case z == zone{name: "UTC", fixed: true}:
		return t.UTC()
	case z.fixed:
	case z.name == "Local":
		if _, offset := t.Local().Zone(); offset == z.offset {
			return t.Local()
		}
		z.name = ""
	default:
		known, _ := loadedZones.Load(z.name)
		if location, ok := known.(*time.Location); ok {
			return t.In(location)
		}
		if location, err := time.LoadLocation(strings.Clone(z.name)); err == nil {
			loadedZones.Store(location.String(), location)
			return t.In(location)
		}
	}
	return t.In(time.FixedZone(z.name, z.offset))
}

// PutTime writes an RFC 3339 string if that says everything, and otherwise the time form.
func PutTime(w *Writer, b []byte, v *time.Time) []byte {
	const day = 24 * 60 * 60
	t, z := *v, zoneOf(*v)
	if z.offset%60 == 0 && z.offset > -day && z.offset < day && fourDigitYear(t) {
		if z == (zone{name: "UTC", fixed: true}) {
			return append(t.AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
		}
		if z == zoneOf(zone{name: "Local", offset: z.offset}.place(t)) {
			b = t.AppendFormat(append(b, '"'), time.RFC3339Nano)
			if z.offset == 0 {
				b = append(b[:len(b)-len("Z")], "+00:00"...)
			}
			return append(b, '"')
		}
	}
	b = openForm(b, "time")
	if t = t.UTC(); fourDigitYear(t) {
		b = append(t.AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
	} else {
		b = appendInt(append(b, '['), t.Unix())
		b = append(appendInt(append(b, ','), int64(t.Nanosecond())), ']')
	}
	b = w.string(append(b, `,"zone":`...), z.name)
	b = appendInt(append(b, `,"offset":`...), int64(z.offset))
	if z.fixed {
		b = append(b, `,"fixed":true`...)
	}
	return append(b, '}')
}

func fourDigitYear(t time.Time) bool {
	year := t.Year()
	return year >= 0 && year <= 9999
}

var timeForm = NewStruct([]string{Reserved + "time", "zone", "offset", "fixed"}, nil)

// ParseTime reads what PutTime writes.
func ParseTime(r *Reader, v *time.Time) {
	if r.peek() != '{' {
		*v = r.rfc3339()
		return
	}
	start, timed := r.i, false
	var z zone
	for m := timeForm.Members(); m.Next(r); {
		switch m.Index {
		case 0:
			*v, timed = r.instant(), true
		case 1:
			ParseString(r, &z.name)
		case 2:
			ParseInt(r, &z.offset)
		case 3:
			ParseBool(r, &z.fixed)
		}
	}
	if !timed {
		r.failAt(start, expectedTime, nil)
	}
	*v = z.place(*v)
}

const expectedTime = "expected a time such as 2006-01-02T15:04:05Z"

func (r *Reader) instant() time.Time {
	if r.peek() != '[' {
		return r.rfc3339()
	}
	var parts [2]int64
	ParseArray(r, parts[:], ParseInt)
	return time.Unix(parts[0], parts[1])
}

func (r *Reader) rfc3339() time.Time {
	start := r.i
	if r.peek() != '"' {
		r.failAt(start, expectedTime, nil)
	}
	// RFC 3339 allows t and z.
	t, err := time.Parse(time.RFC3339, strings.ToUpper(r.text()))
	if err != nil {
		r.failAt(start, expectedTime, nil)
	}
	return t
}

// SameTime compares instants and zones.
func SameTime(a, b *time.Time) bool {
	return *a == *b || a.Round(0).Equal(*b) && zoneOf(*a) == zoneOf(*b) //nolint:staticcheck // == is only the shortcut
}
