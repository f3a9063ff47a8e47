package diag

import "strings"

// Closest returns the candidate that word is most likely a slip for, or "".
func Closest(word string, candidates []string) string {
	typed := []rune(strings.ToLower(word))
	best, limit := "", min(len(typed)/3, 3)
	for _, candidate := range candidates {
		meant := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(meant), len(meant)-len(typed)) > limit {
			continue
		}
		if d := edits(typed, meant); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// edits counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func edits(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
