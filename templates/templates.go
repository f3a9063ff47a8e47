// Package templates holds the text that takelngen fills in.
package templates

import "embed"

// Files has a directory under init for each scaffold, and a file under diagram for each format.
//
//go:embed init diagram
var Files embed.FS
