package inspector

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/thread"
)

const (
	askersPerPage      = 20
	questionsPerThread = 3
	questionsPerPage   = 20
)

// A card is a question with the form that answers it.
type card struct {
	*report.Question
	Data   *value
	Action string
	// Locked says that the form is only for looking at.
	Locked bool
	Form   *control
	// Rejected says that the form has come back with problems. Problems are those of no one field.
	Rejected bool
	Problems []string
}

func (v *visit) newCard(q *report.Question) *card {
	return &card{
		Question: q, Data: newTree(dataValues).value(q.Data, 0), Action: link("thread", q.Thread, "question", q.ID),
		Locked: v.actor == "" || q.Expired, Form: newForm(q.ID, report.ParseSchema(q.Schema)),
	}
}

// A questionList is some of one thread's questions.
type questionList struct {
	Cards []*card
	// More counts those that come after, and Rest leads to them.
	More int
	Rest string
}

func (v *visit) listQuestions(all []report.Question, from, count int) (list questionList) {
	all = all[min(from, len(all)):]
	for i := range all[:min(count, len(all))] {
		list.Cards = append(list.Cards, v.newCard(&all[i]))
	}
	if list.More = len(all) - len(list.Cards); list.More > 0 {
		list.Rest = link("view", "inbox", "thread", all[0].Thread, "from", strconv.Itoa(from+count))
	}
	return list
}

type inboxView struct {
	// Thread is set if the inbox is that of one thread.
	Thread string
	Lists  []questionList
	// Unread are the threads whose questions cannot be read.
	Unread []report.Asker
	Advice string
	Pager  pager
}

func (v *visit) inbox(ctx context.Context) error {
	p, err := v.livePage(ctx, "Inbox", "inbox")
	if err != nil {
		return err
	}
	view := inboxView{Thread: v.query.Get("thread")}
	if view.Thread != "" {
		err = v.fillFromThread(ctx, &view)
	} else {
		err = v.fillFromAll(ctx, &view)
	}
	if err == nil {
		v.render("inbox", p, view)
	}
	return err
}

func (v *visit) fillFromThread(ctx context.Context, view *inboxView) error {
	from, err := v.number("from", 0)
	if err != nil {
		return err
	}
	t, err := v.store.Thread(ctx, view.Thread)
	if err != nil || len(t.Questions) == 0 {
		return err
	}
	if from >= len(t.Questions) { // they have been answered since
		from = 0
	}
	view.Lists = []questionList{v.listQuestions(t.Questions, from, questionsPerPage)}
	return nil
}

func (v *visit) fillFromAll(ctx context.Context, view *inboxView) error {
	askers, next, err := v.store.Askers(ctx, checkpoint.Query{Cursor: v.query.Get("cursor"), Limit: askersPerPage})
	for _, asker := range askers {
		if asker.Err == nil {
			view.Lists = append(view.Lists, v.listQuestions(asker.Questions, 0, questionsPerThread))
			continue
		}
		view.Unread = append(view.Unread, asker)
		if errors.Is(asker.Err, journal.ErrKey) {
			view.Advice = keyAdvice
		}
	}
	view.Pager = v.cursorPager(next)
	return err
}

func (v *visit) answer(ctx context.Context) error {
	if v.actor == "" {
		return refusal{http.StatusForbidden, "The inspector is read-only for you, so the answer was not saved."}
	}
	const encodingGrowth = 4
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, encodingGrowth*input.MaxBytes)
	if err := v.r.ParseForm(); err != nil {
		return refusal{http.StatusBadRequest, fmt.Sprintf("The form cannot be read (%v). An answer may have %d bytes.", err, input.MaxBytes)}
	}
	// A body that was not a form would otherwise count as one that was left empty.
	id, question := v.query.Get("thread"), v.query.Get("question")
	if v.r.PostForm.Get("question") != question || question == "" {
		return refusal{http.StatusBadRequest, "The request is not the form of a question."}
	}
	t, err := v.store.Thread(ctx, id)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(t.Questions, func(q report.Question) bool { return q.ID == question })
	if i < 0 {
		return fmt.Errorf("%w: thread %q has no open question %.60q", thread.ErrNotAsked, id, question)
	}
	c := v.newCard(&t.Questions[i])
	answer, legible := c.Form.read(v.r.PostForm)
	if legible {
		_, err = v.store.Answer(ctx, id, thread.Reply{Question: question, Value: answer, Actor: v.actor})
	} else if in, unfit := input.Parse(answer); unfit == nil { // so that all is put right in one go
		err = in.Validate(c.Schema, false)
	}
	if invalid, ok := errors.AsType[*input.Error](err); ok {
		c.Problems = c.Form.blame(invalid.Problems)
	} else if errors.Is(err, thread.ErrInvalidInput) {
		c.Problems = []string{err.Error()}
	} else if err != nil {
		return err
	}
	if c.Rejected = err != nil || !legible; c.Rejected {
		p := page{Title: "The answer needs changes", Section: "inbox", status: http.StatusUnprocessableEntity}
		v.render("inbox", p, inboxView{Thread: id, Lists: []questionList{{Cards: []*card{c}}}})
		return nil
	}
	// http.Redirect would resolve this against a path that may have been stripped.
	v.w.Header().Set("Location", link("thread", id, "saved", "1"))
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}
