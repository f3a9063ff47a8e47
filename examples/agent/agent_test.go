package main

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

const writeNote = `write_file {"path":"notes/new.txt","content":"ahoy"}`

// stalls sends a token, and the rest of the reply once goOn is closed.
func stalls(goOn <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		sendToken(w, "Hel")
		select {
		case <-goOn:
			says("lo")(w, r)
		case <-r.Context().Done():
		}
	}
}

func TestStreamsAndRemembers(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	p := newProvider(t, stalls(goOn), says("one\n\nevent: done"))
	a := start(t, p)

	first := a.say("1", "Hi")
	equal(t, "the token that comes before the reply ends", first.until("token"), `"Hel"`)
	close(goOn)
	first.done("complete")

	second := a.say("2", "Again")
	equal(t, "tokens used", second.done("complete").Tokens, 200)
	equal(t, "events", strings.Join(second.events, "|"), `token "one\n\nevent: done"`)
	equal(t, "the model saw", transcript(p.request(1).Messages), "user: Hi\nassistant: Hello\nuser: Again")
}

func TestAsksBeforeWritingAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	p := newProvider(t, calls(writeNote, `read_file {"path":"old.txt"}`, `write_file {"path":"old.txt","content":""}`), says("Done"))
	a := start(t, p)
	write(t, a.path("old.txt"), "as it was")

	asked := a.say("1", "Tidy up").done("yielded").Questions
	if _, err := os.Stat(a.path("notes")); len(asked) != 2 || err == nil {
		t.Fatalf("want two questions and nothing written, got %+v and %v", asked, err)
	}
	equal(t, "the arguments shown", string(asked[0].Arguments), `{"path":"notes/new.txt","content":"ahoy"}`)
	equal(t, "a new turn meanwhile", a.say("2", "Hello?").status, http.StatusConflict)
	equal(t, "a bad answer", a.answer(asked[0], `{"allow":"yes"}`).status, http.StatusBadRequest)

	_ = a.stop(os.Kill)
	write(t, a.path("old.txt"), "changed since") // the read is saved, and does not run again
	a.launch()

	a.answer(asked[1], `{"allow":false}`).done("yielded")
	a.answer(asked[0], `{"allow":true}`).done("complete")
	a.answer(asked[0], `{"allow":true}`).done("complete")
	equal(t, "a change of mind", a.answer(asked[1], `{"allow":true}`).status, http.StatusConflict)
	equal(t, "the new file", read(t, a.path("notes/new.txt")), "ahoy")
	equal(t, "the old file", read(t, a.path("old.txt")), "changed since")
	equal(t, "the model saw", transcript(p.request(1).Messages),
		"user: Tidy up\nassistant:\ntool#0: Written.\ntool#1: as it was\ntool#2: Error: the user said no")
}

func TestFinishesATurnAfterARestart(t *testing.T) {
	t.Parallel()
	for _, sig := range []os.Signal{os.Kill, os.Interrupt} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			a := start(t, newProvider(t, calls(`list_files {}`), stalls(nil), says("Nothing here")))
			a.say("1", "Look").until("token")
			if err := a.stop(sig); sig == os.Interrupt && err != nil {
				t.Errorf("shutting down: %v", err)
			}
			a.launch()

			const want = "user: Look\nassistant:\ntool#0: 0 entries\nassistant: Nothing here"
			equal(t, "with no request", transcript(a.await("complete").Messages), want)
			equal(t, "the POST again", transcript(a.say("1", "Look").done("complete").Messages), want)
		})
	}
}

func TestRetriedPostActsOnce(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	a := start(t, newProvider(t, stalls(goOn)))
	first := a.say("1", "Hi")
	first.until("token")
	first.body.Close()

	time.AfterFunc(100*time.Millisecond, func() { close(goOn) }) // most likely, while the retry waits
	equal(t, "the chat", transcript(a.say("1", "Hi").done("complete").Messages), "user: Hi\nassistant: Hello")
}

func TestHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	p := newProvider(t, refuses(http.StatusTooManyRequests, "rate_limit_exceeded", "1"), says("Hello"))
	r := start(t, p).say("1", "Hi")
	if retry := r.until("retry"); !strings.Contains(retry, "429") {
		t.Errorf("the client was told %s", retry)
	}
	r.done("complete")
	if pause := p.request(1).at.Sub(p.request(0).at); pause < time.Second {
		t.Errorf("it tried again after %v", pause)
	}
}

func TestRetriesAndChargesAReplyThatBreaksOff(t *testing.T) {
	t.Parallel()
	p := newProvider(t, func(w http.ResponseWriter, _ *http.Request) { sendToken(w, "Hel") }, says("Hello"))
	chat := start(t, p).say("1", "Hi").done("complete")
	equal(t, "the chat", transcript(chat.Messages), "user: Hi\nassistant: Hello")
	if chat.Tokens <= 100 {
		t.Errorf("%d tokens leave out the first attempt", chat.Tokens)
	}
}

func TestDoesNotRetryARefusal(t *testing.T) {
	t.Parallel()
	a := start(t, newProvider(t,
		refuses(http.StatusUnauthorized, "invalid_api_key", ""), refuses(http.StatusTooManyRequests, "insufficient_quota", ""), says("Hello")))
	for range 2 { // the repeat gets the saved failure
		if chat := a.say("1", "Hi").done("failed"); !strings.Contains(chat.Error, "invalid_api_key") {
			t.Errorf("the error is %q", chat.Error)
		}
	}
	a.send(http.MethodPost, "/resume", "").done("failed")
	a.send(http.MethodPost, "/resume", "").done("complete")
}

func TestKeepsToTheBudget(t *testing.T) {
	t.Parallel()
	a := start(t, newProvider(t, calls(`list_files {}`), calls(`list_files {}`), says("Done")), "-budget", "150")
	if chat := a.say("1", "Look").done("failed"); chat.Tokens != 200 || !strings.Contains(chat.Error, "budget exceeded") {
		t.Errorf("got %+v", chat)
	}
	a.send(http.MethodPost, "/resume", "").done("failed")

	_ = a.stop(os.Kill)
	a.launch("-budget", "1000")
	equal(t, "tokens used", a.send(http.MethodPost, "/resume", "").done("complete").Tokens, 300)
}

func TestCancelLeavesAHistoryThatTheAPIAccepts(t *testing.T) {
	t.Parallel()
	p := newProvider(t, calls(writeNote), says("Very well"))
	a := start(t, p)
	asked := a.say("1", "Write").done("yielded").Questions[0]
	equal(t, "cancelling", a.send(http.MethodPost, "/cancel", "").status, http.StatusOK)
	equal(t, "a late answer", a.answer(asked, `{"allow":true}`).status, http.StatusNotFound)
	a.say("2", "Never mind").done("complete")
	if saw := transcript(p.request(1).Messages); !strings.Contains(saw, "assistant:\ntool#0: The user cancelled") {
		t.Errorf("the model saw:\n%s", saw)
	}
}

func TestRefusesBadRequests(t *testing.T) {
	t.Parallel()
	a := start(t, newProvider(t))
	post := func(body string, headers ...string) int {
		return a.send(http.MethodPost, "/messages", body, append(headers, "Idempotency-Key", "1")...).status
	}
	equal(t, "no key", a.say("", "Hi").status, http.StatusBadRequest)
	equal(t, "a long key", a.say(strings.Repeat("k", 1000), "Hi").status, http.StatusBadRequest)
	equal(t, "no text", a.say("1", " ").status, http.StatusBadRequest)
	equal(t, "too much text", a.say("1", strings.Repeat("x", maxRequestBytes)).status, http.StatusBadRequest)
	equal(t, "not JSON", post("Hi"), http.StatusBadRequest)
	equal(t, "another site", post(`{"text":"Hi"}`, "Origin", "https://elsewhere.invalid"), http.StatusForbidden)
	equal(t, "another name", post(`{"text":"Hi"}`, "Host", "elsewhere.invalid"), http.StatusForbidden)
	equal(t, "an unprintable id", a.send(http.MethodGet, "%00", "").status, http.StatusBadRequest)
	equal(t, "the chat after all that", a.send(http.MethodGet, "", "").status, http.StatusNotFound)
}
