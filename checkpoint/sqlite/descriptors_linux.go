package sqlite

import (
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// descriptors keeps guards from doing the harm that they guard against: it
// closes no file of a store until the process's last guard of it has left.
var descriptors = descriptorPool{stores: map[string]*spares{}}

type descriptorPool struct {
	mu     sync.Mutex
	stores map[string]*spares // by path
}

type spares struct {
	guards int
	files  []*os.File
}

func (p *descriptorPool) join(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stores[path] == nil {
		p.stores[path] = new(spares)
	}
	p.stores[path].guards++
}

func (p *descriptorPool) leave(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stores[path]
	s.guards--
	if s.guards > 0 {
		return
	}
	for _, f := range s.files {
		f.Close()
	}
	delete(p.stores, path)
}

// get returns a descriptor that has no locks, and that is open for writing if the file allows.
func (p *descriptorPool) get(path, suffix string) (*os.File, error) {
	info, err := os.Stat(path + suffix)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.stores[path]
	for i, f := range s.files {
		spare, err := f.Stat()
		if err == nil && os.SameFile(info, spare) {
			s.files = slices.Delete(s.files, i, i+1)
			return f, nil
		}
	}
	f, err := os.OpenFile(path+suffix, os.O_RDWR, 0)
	if err != nil {
		return os.Open(path + suffix)
	}
	return f, nil
}

// put drops the locks of f, which may be nil, and takes it back.
func (p *descriptorPool) put(path string, f *os.File) {
	if f == nil {
		return
	}
	_ = setLock(f, unix.F_UNLCK, wholeFile)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stores[path].files = append(p.stores[path].files, f)
}
