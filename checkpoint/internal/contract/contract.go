// Package contract holds the rules that every store applies, so that all of them
// report the same statuses, and refuse the same things in the same words.
package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// ErrClosed is the error of every call to a closed store.
var ErrClosed = errors.New("store is closed")

// Call checks the context and thread id that most methods take.
func Call(ctx context.Context, thread string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return checkpoint.CheckThreadID(thread)
}

// ValidGraph reports whether a thread can have a graph of this name.
func ValidGraph(name string) bool { return checkpoint.CheckThreadID(name) == nil }

// Create checks the arguments of [checkpoint.Store.Create].
func Create(ctx context.Context, thread, graph string, first *checkpoint.Commit) error {
	if err := Call(ctx, thread); err != nil {
		return err
	}
	if !ValidGraph(graph) {
		return fmt.Errorf("graph name %.40q is not 1 to 512 bytes of printable UTF-8", graph)
	}
	if tenant := first.Summary.Tenant; tenant != "" && checkpoint.CheckThreadID(tenant) != nil {
		return fmt.Errorf("tenant %.40q is not up to 512 bytes of printable UTF-8", tenant)
	}
	if priority := first.Summary.Priority; priority < 0 || priority > 4 {
		return fmt.Errorf("priority %d is not from 1 to 4", priority)
	}
	if len(first.Chunks) > 0 {
		return errors.New("a thread cannot be created with chunks")
	}
	if err := Commit(first); err != nil {
		return err
	}
	if first.Records[0].Seq != 1 {
		return OutOfSequence(first, 0)
	}
	return nil
}

// Commit checks what can be known of c without its thread.
func Commit(c *checkpoint.Commit) error {
	if len(c.Records) == 0 && len(c.Chunks) > 0 {
		return chunksAlone(c)
	}
	if !slices.Contains(Statuses, c.Summary.Status) {
		return fmt.Errorf("a commit cannot have the status %.40q", c.Summary.Status)
	}
	if err := consecutive(c.Records); err != nil {
		return err
	}
	return ordered(c)
}

// Rewrite checks the arguments of [checkpoint.Store.Rewrite].
func Rewrite(ctx context.Context, thread string, r *checkpoint.Rewrite) error {
	if err := Call(ctx, thread); err != nil {
		return err
	}
	if len(r.Chunks) > 0 {
		if len(r.Records) > 0 || r.Trim {
			return errors.New("a rewrite of chunks can hold nothing else")
		}
		return nil
	}
	if err := consecutive(r.Records); err != nil {
		return err
	}
	if r.Trim && !r.Records[0].Snapshot {
		return fmt.Errorf("cannot trim before record %d, which is not a snapshot", r.Records[0].Seq)
	}
	return nil
}

func consecutive(records []checkpoint.Record) error {
	if len(records) == 0 {
		return errors.New("no records to write")
	}
	if records[0].Seq < 1 {
		return fmt.Errorf("records count from 1, not %d", records[0].Seq)
	}
	for i := 1; i < len(records); i++ {
		if records[i].Seq != records[i-1].Seq+1 {
			return fmt.Errorf("record %d cannot follow record %d", records[i].Seq, records[i-1].Seq)
		}
	}
	return nil
}

// OutOfSequence is the error for a commit that does not continue a log whose last record is last.
func OutOfSequence(c *checkpoint.Commit, last int64) error {
	if len(c.Records) == 0 {
		return fmt.Errorf("chunks follow record %d, but the last record is %d", After(c), last)
	}
	return fmt.Errorf("commit begins at record %d, but the next record is %d", c.Records[0].Seq, last+1)
}
