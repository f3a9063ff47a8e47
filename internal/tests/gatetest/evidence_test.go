//go:build cgo && linux

package gatetest

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// An attempt is the line with which it began, and when it ended. That is zero if its process was killed first.
type attempt struct {
	line
	ended time.Time
}

// evidence is the log as far as it has been read. The checker, which comes after the last line, takes no lock.
type evidence struct {
	mu       sync.Mutex
	attempts []*attempt
	byID     map[string]*attempt
	byThread map[string][]*attempt
	// saved has, by thread, the attempts whose results were seen to be saved.
	saved map[string][]string
	// inside counts each process's attempts that have not ended.
	inside map[string]int
	killed map[string]time.Time
	// handovers has each thread's in order. It is nil on SQLite, where a process keeps its threads until it dies.
	handovers map[string][]handover
}

func newEvidence() *evidence {
	return &evidence{
		byID: map[string]*attempt{}, byThread: map[string][]*attempt{}, saved: map[string][]string{},
		inside: map[string]int{}, killed: map[string]time.Time{},
	}
}

func (e *evidence) add(l line) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch l.Kind {
	case began:
		a := &attempt{line: l}
		e.attempts, e.byID[l.Attempt], e.byThread[l.Thread] = append(e.attempts, a), a, append(e.byThread[l.Thread], a)
		e.inside[l.Process]++
	case ended:
		e.byID[l.Attempt].ended = l.At
		e.inside[l.Process]--
	case wasSaved:
		e.saved[l.Thread] = append(e.saved[l.Thread], l.Saved...)
	case killing:
		e.killed[l.Process] = l.At
	}
}

func (e *evidence) total() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.attempts)
}

func (e *evidence) begun(thread string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.byThread[thread])
}

func (e *evidence) busy(process string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.inside[process] > 0
}

// A handover is a change of a thread's lease on Postgres. To is the process that took it, or empty if none did.
type handover struct {
	Thread, To string
	At         time.Time
}

// recordHandovers has the database note each handover as it makes it. A process gives its name as that of its application.
const recordHandovers = `
	CREATE TABLE handovers (thread text, taker text, at timestamptz);
	CREATE FUNCTION record_handover() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF coalesce(NEW.lease, 0) <> coalesce(OLD.lease, 0) THEN
			INSERT INTO public.handovers VALUES (coalesce(NEW.name, OLD.name),
				CASE WHEN NEW.lease <> 0 THEN current_setting('application_name') ELSE '' END, clock_timestamp());
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER record_handover AFTER INSERT OR UPDATE OF lease OR DELETE ON takeln.takeln_threads
	FOR EACH ROW EXECUTE FUNCTION record_handover()`

func (e *evidence) readHandovers(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT thread, taker, at FROM handovers ORDER BY at`) // the rows have its error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[handover])
	e.handovers = map[string][]handover{}
	for _, h := range all {
		e.handovers[h.Thread] = append(e.handovers[h.Thread], h)
	}
	return err
}
