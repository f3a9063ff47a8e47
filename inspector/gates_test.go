package inspector_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/inspector"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
)

func TestGatesOfAnotherGraphAreNotShown(t *testing.T) {
	const page = "?view=gates"
	store := memory.New()
	sample.FillGate(t, store, "model")("waiter", "acme")
	newSite(t, store, inspector.WithGraph("sample.Counter")).shows(http.StatusOK, page, "model", "waiter", "acme", "holder")
	body := newSite(t, store, inspector.WithGraph("another")).shows(http.StatusOK, page, "No gate is in use")
	if strings.Contains(body, "acme") {
		t.Errorf("the page names a tenant of another graph:\n%s", body)
	}
}
