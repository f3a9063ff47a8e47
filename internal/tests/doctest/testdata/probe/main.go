// Probe puts graphs to use, and writes the coverage counters of each use to a
// directory under the one that it is given.
//
// Go keeps counters only if package main has some, so the work is in another
// package, where it counts for nothing.
package main

import (
	"os"

	"github.com/takeln/takeln/internal/tests/doctest/testdata/probe/uses"
)

func main() { uses.Record(os.Args[1]) }
