package dispatch

import "sync"

// Suspects are this process's running threads that have crashed again and again. Any of them
// may be what kills it, so they run in ever smaller groups, until the cause crashes alone.
var Suspects suspects

const room = 16

type suspects struct {
	mu   sync.Mutex
	used int
}

// share returns how much of the room a thread takes: 16 run together after two crashes, 4 after three, and then one.
func share(crashes int) int { return [...]int{0, 0, room / 16, room / 4, room}[min(crashes, 4)] }

func (s *suspects) hasRoom(crashes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used+share(crashes) <= room
}

// Enter reports whether a thread with that many crashes may run now. If so, it must [suspects.Leave].
func (s *suspects) Enter(crashes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+share(crashes) > room {
		return false
	}
	s.used += share(crashes)
	return true
}

// Leave frees the room of a thread that has saved some work, or stopped.
func (s *suspects) Leave(crashes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= share(crashes)
}
