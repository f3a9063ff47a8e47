package journal

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
)

func TestExecutionIDIsTheDocumentedUUID(t *testing.T) {
	if got := Derive("thread1", "nodeA", "cp1").String(); got != "a5e89ec3-f6ce-548e-89de-6d057aac0667" {
		t.Errorf("got %s", got)
	}
}

func TestCheckpointIDLeadsBackToItsRecord(t *testing.T) {
	seed := NewSeed()
	for _, n := range []int64{1, 2, 1 << 40} {
		id := CheckpointID(seed, n)
		if got, ours := CheckpointNumber(seed, id); got != n || !ours || id.Version() != 8 || id.Variant() != uuid.RFC4122 {
			t.Errorf("checkpoint %d has id %s, which gives %d, %v", n, id, got, ours)
		}
		if _, ours := CheckpointNumber(NewSeed(), id); ours {
			t.Errorf("another seed claims %s", id)
		}
	}
}

func TestAmountsAgreeWithExactArithmetic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var amounts [2]Amount
		var exact [2]*big.Rat
		for i := range amounts {
			text := strconv.Itoa(r.IntN(1e9)) + "e-" + strconv.Itoa(r.IntN(13))
			x, _ := strconv.ParseFloat(text, 64)
			amounts[i] = NewAmount(x)
			exact[i], _ = new(big.Rat).SetString(text)
		}
		sum, _ := new(big.Rat).Add(exact[0], exact[1]).Float64()
		difference, _ := new(big.Rat).Sub(exact[0], exact[1]).Float64()
		a, b := amounts[0], amounts[1]
		if a.Add(b).Float() != sum || a.Minus(b).Float() != max(difference, 0) || a.Exceeds(b) != (difference > 0) {
			t.Fatalf("%v and %v: got a sum of %v and a difference of %v", exact[0], exact[1], a.Add(b).Float(), a.Minus(b).Float())
		}
	}
}

func newThread(f *Framer) (*Thread, checkpoint.Record) {
	t := NewThread("t", &Beginning{Seed: Derive("seed"), State: []byte("{}"), Lineup: Lineup{Wave: []Arrival{{Node: "A"}, {Node: "B"}}}}, Configured{})
	return t, checkpoint.Record{Seq: 1, Data: f.AppendSnapshot(nil, t, 1)}
}

// reframe gives a frame a right checksum for a new place, as somebody who can write to the store could.
func reframe(f *Framer, frame []byte, seq int64) []byte {
	plain := Framer{sum: f.sum}
	return plain.end(bytes.Clone(frame[:len(frame)-checksumSize]), 0, seq)
}

func TestSealIsBoundToThreadAndPlace(t *testing.T) {
	keys, err := NewKeys(make([]byte, keySize))
	if err != nil {
		t.Fatal(err)
	}
	f, other, plain := NewFramer("t", keys), NewFramer("u", keys), NewFramer("t", nil)
	thread, first := newThread(&f)
	altered := bytes.Clone(first.Data)
	altered[20] ^= 1
	for name, err := range map[string]error{
		"another thread": other.Fold(new(Thread), checkpoint.Record{Seq: 1, Data: reframe(&other, first.Data, 1)}, nil),
		"another place":  f.Fold(new(Thread), checkpoint.Record{Seq: 2, Data: reframe(&f, first.Data, 2)}, nil),
		"altered":        f.Fold(new(Thread), checkpoint.Record{Seq: 1, Data: reframe(&f, altered, 1)}, nil),
	} {
		if err == nil || !bytes.Contains([]byte(err.Error()), []byte("seal is broken")) {
			t.Errorf("%s: got %v", name, err)
		}
	}

	var read Thread
	if err := f.Fold(&read, first, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := f.OpenMessage(&read, read.Sealed, checkpoint.Message{Data: plain.Message(thread, &Cancelled{})}); err == nil {
		t.Error("a sealed thread took a message in the clear")
	}
	if err := f.Fold(&read, checkpoint.Record{Seq: 2, Data: plain.AppendRecord(nil, thread, new(Draft))}, nil); err == nil {
		t.Error("a sealed thread took a record in the clear")
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := NewFramer("t", nil)
	_, first := newThread(&f)
	first.Data[0] = Format + 1
	first.Data = reframe(&f, first.Data, 1)
	if err := f.Fold(new(Thread), first, nil); err == nil || !bytes.Contains([]byte(err.Error()), []byte("upgrade takeln")) {
		t.Errorf("got %v", err)
	}
}

// FuzzFold checks that any record with a right checksum is either refused, or
// leads to a position that a snapshot carries unchanged.
func FuzzFold(f *testing.F) {
	question := Derive("question")
	root, a, b, item, sub := &Task{ID: 1}, &Task{ID: 2}, &Task{ID: 3}, &Task{ID: 4}, &Task{ID: 6}
	var d Draft
	for _, e := range []Entry{
		&Transition{Task: a, To: Running}, &Spent{Task: a, Usage: Usage{Model: "m", Cost: NewAmount(0.5)}},
		&Listed{Node: b, Items: []ListedItem{{}, {Needs: []int{0}}}, Ready: true}, &Transition{Task: item, To: Running},
		&Opened{Wait: Wait{ID: question, Task: item, Key: "k"}}, &Transition{Task: item, To: Waiting},
		&Called{Caller: a, ID: "sub", Subgraph: &Beginning{State: []byte("1"), Lineup: Lineup{Wave: []Arrival{{Node: "X"}}}}},
		&Opened{Wait: Wait{ID: Derive("pause"), Kind: Interrupt, Task: sub}}, &Transition{Task: sub, To: Withdrawn},
		&Signalled{Signal: Signal{Key: "s"}}, &Overran{}, &Replied{Question: question, Value: []byte("2")},
		&Finished{Task: a, Exit: &Exit{Picks: []string{"B"}}, Handoff: &Wait{Key: "h"}}, &GaveUp{Task: item, Fault: &Fault{Message: "m"}, Halts: true},
		&Stopped{Status: checkpoint.Failed, Fault: &Fault{Message: "m"}}, &Resumed{Asked: true},
		&Advanced{Level: root, Lineup: Lineup{Wave: []Arrival{{Node: "B", Via: &Via{Cause: &Caught{Node: "A"}}}}}}, &Cancelled{},
	} {
		d.Add(e)
		f.Add(bytes.Clone(d.entries.buf))
	}
	var misplaced Draft
	misplaced.Add(&Listed{Node: root})
	f.Add(misplaced.entries.buf)
	f.Fuzz(func(t *testing.T, entries []byte) {
		framer := NewFramer("t", nil)
		written, first := newThread(&framer)
		second := checkpoint.Record{Seq: 2, Data: framer.AppendRecord(nil, written, &Draft{coder{buf: entries}})}
		var read, restored Thread
		if err := framer.Fold(&read, first, nil); err != nil {
			t.Fatal(err)
		}
		if framer.Fold(&read, second, nil) != nil || read.Flatten() != nil {
			return
		}
		snapshot := framer.AppendSnapshot(nil, &read, 2)
		if err := framer.Fold(&restored, checkpoint.Record{Seq: 2, Data: snapshot}, nil); err != nil {
			t.Fatal(err)
		}
		if again := framer.AppendSnapshot(nil, &restored, 2); !bytes.Equal(again, snapshot) || len(restored.Questions()) != len(read.Questions()) {
			t.Fatalf("a snapshot changed the position:\n%q\n%q", snapshot, again)
		}
	})
}
