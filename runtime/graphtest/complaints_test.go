package graphtest_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// A spy collects the failures that graphtest reports.
type spy struct {
	testing.TB
	complaints []string
	cleanups   []func()
}

func (s *spy) Error(args ...any)                 { s.complaints = append(s.complaints, fmt.Sprint(args...)) }
func (s *spy) Errorf(format string, args ...any) { s.Error(fmt.Sprintf(format, args...)) }
func (s *spy) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }

func (s *spy) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// wantComplaint runs test, which must fail exactly once, with all of parts in the message.
func wantComplaint(t *testing.T, test func(testing.TB), parts ...string) {
	t.Helper()
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	all := strings.Join(s.complaints, "\n")
	t.Log(all)
	if len(s.complaints) != 1 {
		t.Fatalf("got %d complaints, want 1", len(s.complaints))
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("the complaint lacks %q", part)
		}
	}
}
