package worker

const (
	LongestSnooze = longestSnooze
	Bloat         = bloat
)
