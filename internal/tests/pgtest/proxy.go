package pgtest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Proxy stands on loopback between clients and a server, and breaks their connections on request.
type Proxy struct {
	url              string
	network, address string // of the server
	listener         net.Listener
	running          sync.WaitGroup
	cuts             atomic.Int64

	mu    sync.Mutex
	conns map[net.Conn]bool
	down  bool
	traps [][]byte
}

// NewProxy starts a proxy before the database at a URL. It stops when the test ends.
func NewProxy(t testing.TB, database string) *Proxy {
	t.Helper()
	target, err := pgconn.ParseConfig(database)
	need(t, err)
	listener, err := net.Listen("tcp", loopback(0))
	need(t, err)
	p := &Proxy{url: redirect(target, listener.Addr().String()), listener: listener, conns: map[net.Conn]bool{}}
	p.network, p.address = pgconn.NetworkAddress(target.Host, target.Port)
	p.running.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.SetDown(true)
		p.running.Wait()
	})
	return p
}

// URL returns the URL that leads through the proxy.
func (p *Proxy) URL() string { return p.url }

// CutAfterCommit sets a trap for the next transaction that has a statement whose
// text holds match, such as "takeln_commit" or "commit". Once the server has ended
// that transaction the connection is cut, so the client never hears how it went.
func (p *Proxy) CutAfterCommit(match string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, []byte(match))
}

// Cuts returns how many traps have been sprung.
func (p *Proxy) Cuts() int { return int(p.cuts.Load()) }

// SetDown cuts every connection and refuses new ones, or lets them through again.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down = down; down {
		for conn := range p.conns {
			conn.Close()
		}
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) track(conn net.Conn, open bool) (up bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[conn] = true; !open {
		delete(p.conns, conn)
		conn.Close()
	}
	return !p.down
}

func (p *Proxy) spring(statement []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, match := range p.traps {
		if bytes.Contains(statement, match) {
			p.traps = append(p.traps[:i], p.traps[i+1:]...)
			return true
		}
	}
	return false
}

func (p *Proxy) serve(client net.Conn) {
	defer p.track(client, false)
	if !p.track(client, true) {
		return
	}
	server, err := net.Dial(p.network, p.address)
	if err != nil {
		return
	}
	defer server.Close()

	var doomed atomic.Bool
	p.running.Go(func() {
		defer server.Close()
		from, known := bufio.NewReader(client), statements{}
		// The first message has no byte for its type.
		for typed := 0; ; typed = 1 {
			message, err := readMessage(from, typed)
			if err != nil {
				return
			}
			if sql := known.runs(message); sql != nil && !doomed.Load() && p.spring(sql) {
				doomed.Store(true)
			}
			if _, err := server.Write(message); err != nil {
				return
			}
		}
	})

	// Replies are passed on whole, so that a doomed one can be kept back.
	from := bufio.NewReader(server)
	for reply := []byte(nil); ; {
		message, err := readMessage(from, 1)
		if err != nil {
			return
		}
		ready := message[0] == 'Z'
		if ready && message[5] == 'I' && doomed.Load() { // and in no transaction
			p.cuts.Add(1)
			return
		}
		if reply = append(reply, message...); ready || from.Buffered() == 0 && !doomed.Load() {
			if _, err := client.Write(reply); err != nil {
				return
			}
			reply = reply[:0]
		}
	}
}

// statements holds the text of a connection's prepared statements, by name.
type statements map[string][]byte

// runs returns the text of the statement that a client's message runs, if any.
func (s statements) runs(message []byte) []byte {
	switch fields := bytes.SplitN(message[5:], []byte{0}, 3); message[0] {
	case 'Q':
		return fields[0]
	case 'P':
		s[string(fields[0])] = fields[1]
	case 'B':
		return s[string(fields[1])]
	}
	return nil
}

// readMessage reads one message of the protocol, whose length follows so many bytes.
func readMessage(r *bufio.Reader, offset int) ([]byte, error) {
	header, err := r.Peek(offset + 4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, offset+int(binary.BigEndian.Uint32(header[offset:])))
	_, err = io.ReadFull(r, message)
	return message, err
}
