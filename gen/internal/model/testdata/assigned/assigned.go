package assigned

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/takeln/takeln/gen/internal/model/testdata/helper"
	"github.com/takeln/takeln/runtime"
)

type S struct {
	A     int //takeln:merge max
	B     int //takeln:merge last
	Plain int
	In    Inner
	Pair  Pair           //takeln:merge last
	Named map[string]int //takeln:merge keys
	List  []int          //takeln:merge append
	Conn  *Pair          `takeln:"transient"`
}

type Inner struct {
	Low   int //takeln:merge min
	Other int //takeln:merge last
}

type Pair struct {
	X, Y int
	Hook func() `takeln:"transient"`
}

//takeln:graph state=S start=Direct
type W struct {
	on   bool
	work func() error
	ch   chan int
}

var (
	errKnown = errors.New("known")
	errUnset error
)

type refusal struct{}

func (refusal) Error() string { return "refused" }

func set[T any](p *T, v T) { *p = v }

func (in *Inner) lower() { in.Low = 1 }

func (s S) onCopy() { s.A = 1 }

func (w *W) fetch(s *S) error {
	s.B = 1
	if err := w.work(); err != nil {
		return err
	}
	s.A = 1
	return nil
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("wrapped: %w", err)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func countDown(s *S, n int) {
	if n > 0 {
		countDown(s, n-1)
		s.A = n
	}
}

func replace(s *S, in Inner) { s.In = in }

func handOff() error { return runtime.Yield(runtime.YieldRequest{Mode: runtime.Handoff}) }

// want:
//
//takeln:node child
func (w *W) Child(ctx context.Context, s *S) error { return w.fetch(s) }

// want: A B
//
//takeln:node next=END
func (w *W) ChildSucceeds(ctx context.Context, s *S, run WRunner) error {
	return run.Child(ctx, "k", s)
}

// want:
//
//takeln:node next=END
func (w *W) ChildMayFail(ctx context.Context, s *S, run WRunner) error {
	_ = run.Child(ctx, "k", s)
	return nil
}

// want: List
//
//takeln:node each=List into=List next=END
func (w *W) Into(ctx context.Context, s *S, n int) (int, error) { return n, nil }

// want:
//
//takeln:node each=List append=List next=END
func (w *W) Appends(ctx context.Context, s *S, n int) (int, error) { return n, nil }

// want:
//
//takeln:node oncrash=skip next=END
func (w *W) Skippable(ctx context.Context, s *S) error { s.A = 1; return nil }

// want: A
//
//takeln:node
func (w *W) Picks(ctx context.Context, s *S) (WNode, error) {
	if err := w.work(); err != nil {
		return "", err
	}
	s.A = 1
	return WNodeEnd, nil
}

// want: A B List
//
//takeln:node next=END
func (w *W) Direct(ctx context.Context, s *S) error {
	s.A, s.Plain = 1, 2
	s.B++
	s.List = append(s.List, 1)
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) OneArm(ctx context.Context, s *S) error {
	if w.on {
		s.A = 1
	}
	return nil
}

// want: A Pair
//
//takeln:node next=END
func (w *W) BothArms(ctx context.Context, s *S) error {
	if w.on {
		s.A, s.B, s.Pair.X = 1, 1, 1
	} else {
		s.A, s.Pair.Y = 2, 2
	}
	return nil
}

// want: B
//
//takeln:node next=END
func (w *W) EarlyReturn(ctx context.Context, s *S) error {
	s.B = 1
	if w.on {
		return nil
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) SwitchWithDefault(ctx context.Context, s *S) error {
	switch s.Plain {
	case 0:
		fallthrough
	case 1:
		s.A = 1
	case 2:
		panic("no")
	default:
		s.A = 2
	}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) SwitchWithoutDefault(ctx context.Context, s *S) error {
	switch s.Plain {
	case 1:
		s.A = 1
	case 2:
		s.A = 2
	}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) Loop(ctx context.Context, s *S) error {
	for range s.Plain {
		s.A = 1
	}
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) LoopUntilDone(ctx context.Context, s *S) error {
	for {
		if w.work() == nil {
			s.A = 1
			break
		}
	}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) Goto(ctx context.Context, s *S) error {
	if w.on {
		goto end
	}
	s.A = 1
end:
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) SelectCase(ctx context.Context, s *S) error {
	select {
	case s.A = <-w.ch:
	default:
	}
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) SelectUntilCancelled(ctx context.Context, s *S) error {
	select {
	case n := <-w.ch:
		s.A = n
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ContextMayBeLive(ctx context.Context, s *S) error {
	if w.on {
		return ctx.Err()
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) AfterError(ctx context.Context, s *S) error {
	if err := w.work(); err != nil {
		return err
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) AfterWrappedError(ctx context.Context, s *S) error {
	if err := w.work(); err != nil {
		return runtime.Retryable(errors.Join(wrap(err), nil))
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) AfterForgivenError(ctx context.Context, s *S) error {
	if err := w.work(); err != nil {
		return ignoreEOF(err)
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) AfterOtherError(ctx context.Context, s *S) error {
	if err := w.work(); err != nil {
		return w.work()
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) AfterSentinels(ctx context.Context, s *S) error {
	switch s.Plain {
	case 1:
		return errKnown
	case 2:
		return io.EOF
	case 3:
		return refusal{}
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) AfterUnsetVariable(ctx context.Context, s *S) error {
	if err := w.work(); err != nil {
		return errUnset
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ErrorOrFlag(ctx context.Context, s *S) error {
	if err := w.work(); err != nil || w.on {
		return err
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) ErrorAndFlag(ctx context.Context, s *S) error {
	if err := w.work(); err != nil && w.on {
		return err
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) ErrorTestedInSwitch(ctx context.Context, s *S) error {
	switch err := w.work(); {
	case errors.Is(err, io.EOF), err != nil:
		return err
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ErrorTestIsATag(ctx context.Context, s *S) error {
	switch err := w.work(); w.on {
	case err != nil:
		return err
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ErrorReassigned(ctx context.Context, s *S) error {
	err := w.work()
	if err != nil {
		err = w.work()
		return err
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ErrorClearedByClosure(ctx context.Context, s *S) error {
	err := w.work()
	forget := func() { err = nil }
	if err != nil {
		forget()
		return err
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ErrorClearedByPointer(ctx context.Context, s *S) error {
	err := w.work()
	if err != nil {
		set(&err, nil)
		return err
	}
	s.A = 1
	return nil
}

// want: B
//
//takeln:node next=END
func (w *W) ErrorClearedByDefer(ctx context.Context, s *S) (failure error) {
	defer func() { failure = nil }()
	s.B = 1
	if err := w.work(); err != nil {
		return err
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) OnlyIfNoError(ctx context.Context, s *S) error {
	err := w.work()
	if err == nil {
		s.A = 1
	}
	return err
}

// want:
//
//takeln:node next=END
func (w *W) Recovers(ctx context.Context, s *S) error {
	defer func() { _ = recover() }()
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) RecoversElsewhere(ctx context.Context, s *S) error {
	defer helper.Swallow()
	s.A = 1
	return nil
}

// want: A B
//
//takeln:node next=END
func (w *W) Defers(ctx context.Context, s *S) error {
	defer os.Remove("x")
	defer func() { s.B = 1 }()
	s.A = 1
	return nil
}

// want: A B
//
//takeln:node next=END
func (w *W) HelperChecked(ctx context.Context, s *S) error {
	if err := w.fetch(s); err != nil {
		return err
	}
	return nil
}

// want: B
//
//takeln:node next=END
func (w *W) HelperUnchecked(ctx context.Context, s *S) error {
	_ = w.fetch(s)
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) HelperNotReached(ctx context.Context, s *S) error {
	if w.on && w.fetch(s) != nil {
		return errKnown
	}
	_ = w.on || w.fetch(s) == nil
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) Recursive(ctx context.Context, s *S) error {
	countDown(s, s.Plain)
	return nil
}

// want: A In.Low In.Other
//
//takeln:node next=END
func (w *W) Pointers(ctx context.Context, s *S) error {
	set(&s.A, 1)
	s.In.lower()
	in := &s.In
	in.Other = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) PointerMoved(ctx context.Context, s *S) error {
	p := &s.A
	if w.on {
		p = new(int)
	}
	*p = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) PointerMovedByHelper(ctx context.Context, s *S) error {
	p := &s.A
	set(&p, new(int))
	*p = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) Copies(ctx context.Context, s *S) error {
	c := *s
	c.A = 1
	s.onCopy()
	in := s.In
	in.lower()
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) ClosureCalled(ctx context.Context, s *S) error {
	f := func() { s.A = 1 }
	f()
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) ClosureNotCalled(ctx context.Context, s *S) error {
	w.work = func() error { s.A = 1; return nil }
	go func() { s.B = 1 }()
	return nil
}

// want: In.Low In.Other
//
//takeln:node next=END
func (w *W) Enclosing(ctx context.Context, s *S) error {
	s.In = Inner{Low: s.Plain}
	return nil
}

// want: In.Low
//
//takeln:node next=END
func (w *W) EnclosingKeepsOne(ctx context.Context, s *S) error {
	s.In = Inner{Other: s.In.Other}
	return nil
}

// want: A B Conn In.Low In.Other List Named Pair Pair.Hook
//
//takeln:node next=END
func (w *W) Whole(ctx context.Context, s *S) error {
	*s = S{}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) WholeFromCopy(ctx context.Context, s *S) error {
	c := *s
	c.Plain++
	*s = c
	replace(s, s.In)
	return nil
}

// want: Named Named[a] Named[b]
//
//takeln:node next=END
func (w *W) Keys(ctx context.Context, s *S) error {
	s.Named["a"] = 1
	delete(s.Named, "b")
	s.Named[fmt.Sprint(s.Plain)] = 1
	return nil
}

// want: Named
//
//takeln:node next=END
func (w *W) KeyInEachArm(ctx context.Context, s *S) error {
	if w.on {
		s.Named["a"] = 1
	} else {
		s.Named["b"] = 1
	}
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) DeletesSomeKey(ctx context.Context, s *S) error {
	delete(s.Named, fmt.Sprint(s.Plain))
	return nil
}

// want: Conn Pair.Hook
//
//takeln:node next=END
func (w *W) Transients(ctx context.Context, s *S) error {
	s.Conn, s.Pair.Hook = nil, nil
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) WithinTransient(ctx context.Context, s *S) error {
	s.Conn.X = 1
	*s.Conn = Pair{}
	return nil
}

// want: B
//
//takeln:node next=END
func (w *W) HandsOff(ctx context.Context, s *S) error {
	s.B = 1
	if w.on {
		return handOff()
	}
	s.A = 1
	return nil
}

// want:
//
//takeln:node next=END
func (w *W) MayHandOffElsewhere(ctx context.Context, s *S) error {
	if err := helper.Nap(ctx); err != nil {
		return err
	}
	s.A = 1
	return nil
}

// want: A
//
//takeln:node next=END
func (w *W) Reenters(ctx context.Context, s *S) error {
	if w.on {
		return runtime.Yield(runtime.YieldRequest{Key: "k"})
	}
	s.A = helper.Double(1)
	return nil
}
