package sqlite

import (
	"io/fs"
	"os"
)

const locklessVFS = "win32-none"

// requireWritable leaves the matter to SQLite.
func requireWritable(string) error { return nil }

// inherit has nothing to do, as a file takes its directory's permissions.
func inherit(*os.File, fs.FileInfo) {}

// claim needs no lock, as a file that SQLite has open can be neither replaced nor deleted.
func claim(string) (release func(), err error) { return func() {}, nil }
