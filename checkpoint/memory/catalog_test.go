package memory

import (
	"testing"

	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func TestClearIndex(t *testing.T) {
	s := New()
	storetest.ClearIndex(t, s, func() int { return len(s.catalog.fields) })
}
