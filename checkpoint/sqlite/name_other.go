//go:build !linux

package sqlite

import "io/fs"

// leadsTo reports whether name is that of the file.
func leadsTo(name string, file fs.FileInfo) (bool, error) { return statLeadsTo(name, file) }
