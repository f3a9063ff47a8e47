package main

import (
	"maps"
	"slices"
)

// A Score counts a package's lines and symbols, over its tests and every platform's files.
type Score struct{ Lines, Symbols, Documented int }

func score(files []File) map[string]Score {
	scores := map[string]Score{}
	for _, f := range files {
		s := scores[f.Package()]
		s.Lines += f.Lines
		s.Symbols += len(f.Symbols)
		for _, symbol := range f.Symbols {
			if symbol.Documented {
				s.Documented++
			}
		}
		scores[f.Package()] = s
	}
	return scores
}

// rank is PageRank over imports: a package matters if packages that matter
// import it. The ranks add up to 1.
func rank(files []File) map[string]float64 {
	const damping, rounds = 0.85, 50

	imports := map[string][]string{}
	for _, f := range files {
		imports[f.Package()] = append(imports[f.Package()], f.Imports...)
	}
	// Sums of floats depend on their order, so a fixed one keeps the result the same.
	packages := slices.Sorted(maps.Keys(imports))
	n := float64(len(packages))
	ranks := map[string]float64{}
	for _, p := range packages {
		inTree := slices.DeleteFunc(imports[p], func(imported string) bool {
			_, found := imports[imported]
			return !found
		})
		imports[p], ranks[p] = slices.Compact(slices.Sorted(slices.Values(inTree))), 1/n
	}
	for range rounds {
		next, rest := map[string]float64{}, 1.0
		for _, p := range packages {
			for _, imported := range imports[p] {
				share := damping * ranks[p] / float64(len(imports[p]))
				next[imported] += share
				rest -= share
			}
		}
		for _, p := range packages {
			next[p] += rest / n
		}
		ranks = next
	}
	return ranks
}
