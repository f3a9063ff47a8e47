package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("AGENT_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

// A provider is a model's endpoint that gives scripted replies.
type provider struct {
	url string

	mu       sync.Mutex
	requests []modelRequest
}

type modelRequest struct {
	at       time.Time
	Messages []wireMessage
}

type wireMessage struct {
	Role, Content string
	CallID        string `json:"tool_call_id"`
}

func transcript(messages []wireMessage) string {
	var lines []string
	for _, m := range messages {
		if m.Role != "system" {
			lines = append(lines, strings.TrimSpace(m.Role+m.CallID+": "+m.Content))
		}
	}
	return strings.Join(lines, "\n")
}

// newProvider expects exactly one request for each reply.
func newProvider(t *testing.T, replies ...http.HandlerFunc) *provider {
	p := new(provider)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := modelRequest{at: time.Now()}
		body, _ := io.ReadAll(r.Body)
		if err := json.Unmarshal(body, &request); err != nil || r.URL.Path != "/chat/completions" {
			t.Errorf("%s got a request that it cannot read: %v", r.URL, err)
		}
		p.mu.Lock()
		n := len(p.requests)
		p.requests = append(p.requests, request)
		p.mu.Unlock()
		if n >= len(replies) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		replies[n](w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		if len(p.requests) != len(replies) {
			t.Errorf("the model was called %d times, want %d", len(p.requests), len(replies))
		}
	})
	p.url = server.URL
	return p
}

func (p *provider) request(i int) modelRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[i]
}

func sendChunk(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"id":"reply","object":"chat.completion.chunk",`+format+"}\n\n", args...)
	_ = http.NewResponseController(w).Flush()
}

func sendToken(w http.ResponseWriter, token string) {
	sendChunk(w, `"choices":[{"index":0,"delta":{"role":"assistant","content":%q}}]`, token)
}

// finish ends a reply that cost 100 tokens.
func finish(w http.ResponseWriter, reason string) {
	sendChunk(w, `"choices":[{"index":0,"delta":{},"finish_reason":%q}]`, reason)
	sendChunk(w, `"choices":[],"usage":{"prompt_tokens":90,"completion_tokens":10,"total_tokens":100}`)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func says(tokens ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, token := range tokens {
			sendToken(w, token)
		}
		finish(w, "stop")
	}
}

// calls takes each call as a tool's name, a space and its arguments, which it sends in two pieces.
func calls(list ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		const delta = `"choices":[{"index":0,"delta":{"role":"assistant","tool_calls":[{"index":%d,`
		for i, call := range list {
			tool, arguments, _ := strings.Cut(call, " ")
			sendChunk(w, delta+`"id":"#%[1]d","type":"function","function":{"name":%q,"arguments":%q}}]}}]`, i, tool, arguments[:1])
			sendChunk(w, delta+`"function":{"arguments":%q}}]}}]`, i, arguments[1:])
		}
		finish(w, "tool_calls")
	}
}

func refuses(status int, code, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"code":%q,"message":"no"}}`, code)
	}
}

// A program is the agent, running as a process of its own.
type program struct {
	t        *testing.T
	provider *provider
	dir, url string
	cmd      *exec.Cmd
}

func start(t *testing.T, p *provider, flags ...string) *program {
	a := &program{t: t, provider: p, dir: t.TempDir()}
	a.launch(flags...)
	t.Cleanup(func() { _ = a.stop(os.Kill) })
	return a
}

func (a *program) launch(flags ...string) {
	a.t.Helper()
	a.cmd = exec.Command(os.Args[0], append(flags, "-model", "scripted", "-addr", "127.0.0.1:0", "-dir", a.dir)...)
	a.cmd.Env = []string{"AGENT_MAIN=1", "GORACE=halt_on_error=1", "OPENAI_API_KEY=test", "OPENAI_BASE_URL=" + a.provider.url}
	a.cmd.Stderr = a.t.Output()
	stdout, err := a.cmd.StdoutPipe()
	if err == nil {
		err = a.cmd.Start()
	}
	if err == nil {
		_, err = fmt.Fscanf(stdout, "Listening on %s", &a.url)
	}
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *program) stop(sig os.Signal) error {
	_ = a.cmd.Process.Signal(sig) // Wait says more
	return a.cmd.Wait()
}

func (a *program) path(name string) string { return filepath.Join(a.dir, "files", name) }

// A reply is a response from the agent, read event by event.
type reply struct {
	t      *testing.T
	status int
	body   io.ReadCloser
	lines  *bufio.Scanner
	// events holds those that have been read, as "name data".
	events []string
}

// A chatView is a [view] as a client decodes it.
type chatView struct {
	Status, Error string
	Tokens        int
	Questions     []question
	Messages      []wireMessage
}

// send makes a request about one chat. headers alternates names and values.
func (a *program) send(method, path, body string, headers ...string) *reply {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+"/chats/c"+path, strings.NewReader(body))
	if err != nil {
		a.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { response.Body.Close() })
	return &reply{t: a.t, status: response.StatusCode, body: response.Body, lines: bufio.NewScanner(response.Body)}
}

func (a *program) say(key, text string) *reply {
	a.t.Helper()
	return a.send(http.MethodPost, "/messages", fmt.Sprintf(`{"text":%q}`, text), "Idempotency-Key", key)
}

func (a *program) answer(q question, body string) *reply {
	a.t.Helper()
	return a.send(http.MethodPost, "/answers/"+q.ID, body)
}

// await polls the chat until it has the given status.
func (a *program) await(status string) (v chatView) {
	a.t.Helper()
	for deadline := time.Now().Add(time.Minute); v.Status != status; time.Sleep(10 * time.Millisecond) {
		if err := json.NewDecoder(a.send(http.MethodGet, "", "").body).Decode(&v); err != nil || time.Now().After(deadline) {
			a.t.Fatalf("the chat is %+v, not %s: %v", v, status, err)
		}
	}
	return v
}

// until reads up to the named event, and returns its data.
func (r *reply) until(event string) string {
	r.t.Helper()
	var name, last string
	for r.lines.Scan() {
		last = r.lines.Text()
		if rest, ok := strings.CutPrefix(last, "event: "); ok {
			name = rest
		} else if data, ok := strings.CutPrefix(last, "data: "); ok {
			if name == event {
				return data
			}
			r.events = append(r.events, name+" "+data)
		}
	}
	r.t.Fatalf("no %s event came: status %d, events %q, last line %q", event, r.status, r.events, last)
	return ""
}

// done reads to the end, where the chat must have the given status.
func (r *reply) done(status string) (v chatView) {
	r.t.Helper()
	data := r.until("done")
	if err := json.Unmarshal([]byte(data), &v); err != nil || v.Status != status {
		r.t.Fatalf("want a chat that is %s, got %s: %v", status, data, err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%v\nwant:\n%v", what, got, want)
	}
}
