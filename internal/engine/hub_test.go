package engine

import (
	"context"
	"runtime"
	"testing"
	"time"
)

func TestSubscriberThatNeverReadsLeaksNothing(t *testing.T) {
	var h Hub
	ctx, cancel := context.WithCancel(t.Context())
	kept := h.Subscribe(ctx, "t")
	h.Subscribe(context.Background(), "")
	for range 3 * subscriberBuffer {
		h.publish(Event{Thread: "t"})
	}
	h.subscribing.RLock()
	queued := len(h.subscribers["t"][0].queue)
	h.subscribing.RUnlock()
	if queued != subscriberBuffer {
		t.Errorf("%d events are queued", queued)
	}

	cancel()
	for deadline := time.Now().Add(time.Minute); h.subscribed.Load() > 0; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("%d subscribers are left", h.subscribed.Load())
		}
	}
	runtime.KeepAlive(kept)
}
