// Package doctest checks that the README and the manual are true: their Go
// comes from compiled files, their links lead somewhere, and the README's
// program runs in a module of its own.
package doctest
