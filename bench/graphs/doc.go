// Package graphs holds the workflows that the benchmarks run. Their nodes do
// next to nothing, so that what is timed is takeln.
package graphs

//go:generate go tool takelngen
