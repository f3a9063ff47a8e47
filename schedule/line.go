package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	cron "github.com/netresearch/go-cron"
)

// searchYears is more than the longest time between two matches of any line, such as one for a Monday, 29 February.
const searchYears = 50

// parser reads the days as Vixie cron does: either field may match, unless one of them begins with a star.
var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.Extended | cron.DowOrDom | cron.StepWildcard | cron.StrictDays).WithMaxSearchYears(searchYears)

var (
	// A space in a list would otherwise make five fields six, and so turn the minutes into seconds.
	spacedComma = regexp.MustCompile(` ?, ?`)
	fullName    = regexp.MustCompile(`\b(january|february|march|april|june|july|august|september|october|november|december|` +
		`sept|tues|weds|thurs?|(sun|mon|tues|wednes|thurs|fri|satur)day)\b`)
	// The parser would pass over these without a word: an empty place in a list, and a range from a star.
	emptyItem = regexp.MustCompile(`(^|[ ,]),|,( |$)`)
	starRange = regexp.MustCompile(`[*?]-`)
	// It would also take a star for the whole field, and so change how the two fields for days combine.
	listedStar = regexp.MustCompile(`,[*?]\S*( \S+ \S+)?$`)
	// Quartz, which needs a question mark in every line, has 1 for Sunday.
	quartzDay = regexp.MustCompile(`\?.* (\S*[,-])?\d\S*$`)
	// A question mark anywhere but in the days means that the line is another dialect's, which ends with a year.
	strayMark = regexp.MustCompile(`\?\S*( \S+){3}|\?\S* \S+$`)
)

// tidyLine removes the white space that means nothing, and undoes a word processor's dashes.
func tidyLine(line string) string {
	line = strings.NewReplacer("–", "-", "−", "-").Replace(line)
	return spacedComma.ReplaceAllString(strings.Join(strings.Fields(line), " "), ",")
}

// parseLine reads a tidy cron line.
func parseLine(line string) (*cron.SpecSchedule, error) {
	line = fullName.ReplaceAllStringFunc(strings.ToLower(line), func(name string) string { return name[:3] })
	const fields = "minute, hour, day of month, month and weekday, with or without seconds before them"
	switch count := len(strings.Fields(line)); {
	case count == 0:
		return nil, errors.New(`it is empty; write a cron line such as "30 2 * * *"`)
	case strings.Contains(line, "tz="):
		return nil, errors.New("give the time zone in Zone, not in the line")
	case strings.HasPrefix(line, "@"):
		return parseShorthand(line)
	case count != 5 && count != 6:
		return nil, fmt.Errorf("the fields are %s, and it has %d", fields, count)
	case strayMark.MatchString(line):
		return nil, fmt.Errorf("? is only for the day of month or the weekday; the fields are %s, and there is no year", fields)
	case emptyItem.MatchString(line):
		return nil, errors.New("a list has an empty place")
	case starRange.MatchString(line):
		return nil, errors.New("a range must begin with a number or a name")
	case listedStar.MatchString(line):
		return nil, errors.New("a list of days has a star in it; write a range, or the star alone")
	case quartzDay.MatchString(line):
		return nil, errors.New("beside ?, a weekday's number may be Quartz's, in which Sunday is 1 and not 0; write the day's name")
	}
	parsed, err := parser.Parse(line)
	if err != nil {
		return nil, blameField(strings.Fields(line), err)
	}
	return parsed.(*cron.SpecSchedule), nil // only a shorthand gives any other
}

// blameField names the first field that is wrong by itself, which the parser's error does not.
func blameField(fields []string, err error) error {
	names := []string{"second", "minute", "hour", "day of month", "month", "weekday"}[6-len(fields):]
	for i, field := range fields {
		alone := slices.Repeat([]string{"*"}, len(fields))
		alone[i] = field
		if _, err := parser.Parse(strings.Join(alone, " ")); err != nil {
			return fmt.Errorf("its %s is %.40q: %w", names[i], field, err)
		}
	}
	return err
}

func parseShorthand(line string) (*cron.SpecSchedule, error) {
	parsed, _ := parser.Parse(line) // the error below says more
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New(`the shorthands are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually; for every five minutes, write "*/5 * * * *"`)
	}
	return spec, nil
}
