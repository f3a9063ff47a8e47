// Package sample has the graphs that the tests of the command line and the inspector run.
package sample

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/takeln/takeln/runtime"
)

// Secret is in every secret that these graphs save, so that a test can search for it.
const Secret = "hunter2"

// An Article is the state of a [Newsroom].
type Article struct {
	Topic   string
	Desk    string `takeln:"index"`
	Queries []string
	Sources []Source
	Text    string
	Drafts  int
	Notes   []string          //takeln:merge append
	Tokens  map[string]string `takeln:"secret"`
	URL     string
}

// A Source is what a search found.
type Source struct {
	Title string
	Login string `takeln:"secret"`
}

// Verdict is what becomes of a draft.
type Verdict string

// The verdicts.
const (
	Accept Verdict = "publish"
	Revise Verdict = "revise"
	Spike  Verdict = "spike"
)

// Approval is an editor's decision on a draft.
//
//takeln:input
type Approval struct {
	Verdict Verdict
	// Run it on the front page?
	FrontPage bool
	// Hours to hold the story back.
	Embargo uint8
	// What the writer should know.
	Comment string `json:",omitempty"`
}

// A Preview goes with the question that an editor is asked.
//
//takeln:input
type Preview struct {
	Words   int
	Sources int
}

// A Newsroom writes articles. Its graph has branches, a join, a loop, items and a catch.
//
//takeln:graph state=Article start=Plan name=newsroom
type Newsroom struct {
	// Work, if not nil, is called as each node begins, and may fail it.
	Work func(ctx context.Context, node string) error
}

func (n *Newsroom) work(ctx context.Context, cost float64) error {
	usage := runtime.Usage{Model: "quill-2", Cost: cost, TokensIn: int(cost * 90_000), TokensOut: int(cost * 14_000)}
	if err := runtime.Spend(ctx, usage); err != nil || n.Work == nil {
		return err
	}
	return n.Work(ctx, runtime.Info(ctx).NodeName())
}

// Plan decides what to search for.
//
//takeln:node next=Search budget=1
func (n *Newsroom) Plan(ctx context.Context, a *Article) error {
	a.Queries = []string{a.Topic + " causes", a.Topic + " forecasts"}
	a.Tokens = map[string]string{"search": Secret}
	return n.work(ctx, 0.004)
}

// Search finds one source.
//
//takeln:node each=Queries into=Sources next=Write
func (n *Newsroom) Search(ctx context.Context, _ *Article, query string) (Source, error) {
	return Source{Title: "A survey of " + query, Login: Secret}, n.work(ctx, 0.001)
}

// Write drafts the article.
//
//takeln:node next=Facts,Tone backoff=1ms
func (n *Newsroom) Write(ctx context.Context, a *Article) error {
	a.Drafts++
	a.Text = fmt.Sprintf("Draft %d: what everyone gets wrong about %s.", a.Drafts, a.Topic)
	a.Tokens[fmt.Sprint(Secret, "/", a.Drafts)] = Secret
	a.Sources[0].Login = fmt.Sprint(Secret, a.Drafts)
	return n.work(ctx, 0.032)
}

// Facts checks the draft against its sources.
//
//takeln:node backoff=1ms
func (n *Newsroom) Facts(ctx context.Context, a *Article) error {
	a.Notes = append(a.Notes, "Every figure matches a source.")
	return n.work(ctx, 0.011)
}

// Tone checks the draft's style.
//
//takeln:node
func (n *Newsroom) Tone(ctx context.Context, a *Article) error {
	a.Notes = append(a.Notes, "The opening could be plainer.")
	return n.work(ctx, 0.006)
}

// Review asks an editor.
//
//takeln:node after=Facts,Tone
func (n *Newsroom) Review(ctx context.Context, a *Article) (NewsroomNode, error) {
	preview := Preview{Words: len(strings.Fields(a.Text)), Sources: len(a.Sources)}
	answer, err := runtime.Ask[Approval](ctx, "publish", "Is this ready to publish?\n"+a.Text, runtime.Data(preview))
	if answer.Comment != "" {
		a.Notes = append(a.Notes, answer.Comment)
	}
	switch answer.Verdict {
	case Accept:
		return NewsroomNodePublish, err
	case Revise:
		return NewsroomNodeWrite, err
	default:
		return NewsroomNodeEnd, err
	}
}

// Publish puts the article out.
//
//takeln:node next=END catch=Alert
func (n *Newsroom) Publish(ctx context.Context, a *Article) error {
	a.URL = "/articles/" + strings.ReplaceAll(a.Topic, " ", "-")
	return n.work(ctx, 0)
}

// Alert tells the desk that publishing failed.
//
//takeln:node next=END
func (n *Newsroom) Alert(ctx context.Context, _ *Article) error { return n.work(ctx, 0) }

// A Job is the state of an [Errand]. It has no secrets, so it needs no keys.
type Job struct {
	Owner string `takeln:"index"`
	// Steps is how many times to count before anything else.
	Steps int
	Log   []string
	// Fail, if not empty, is the error to fail with.
	Fail string
	// Ask, if not empty, is a question to ask, with the JSON Schema Schema.
	Ask, Schema string
	// Await, if not empty, is the key of a signal to wait for.
	Await string
	// Got is the answer or the signal.
	Got string
}

// A Payment is the signal that an [Errand] awaits.
//
//takeln:input
type Payment struct {
	Cents int
	Card  string `json:",omitempty"`
}

// An Errand does whatever its [Job] says.
//
//takeln:graph state=Job start=Count name=errand
type Errand struct {
	// Also, if not nil, is called by Finish.
	Also func(context.Context) error
}

// Count loops until the job has taken its steps.
//
//takeln:node
func (*Errand) Count(ctx context.Context, j *Job) (ErrandNode, error) {
	if len(j.Log) >= j.Steps {
		return ErrandNodeFinish, nil
	}
	j.Log = append(j.Log, fmt.Sprintf("line %d of a log that grows by about a hundred bytes with each step that the errand takes", len(j.Log)+1))
	return ErrandNodeCount, runtime.Spend(ctx, runtime.Usage{Cost: 0.1, TokensIn: 10, TokensOut: 2})
}

// Finish fails, asks or waits.
//
//takeln:node next=END
func (e *Errand) Finish(ctx context.Context, j *Job) error {
	answer := runtime.Info(ctx).ResumedInput()
	switch {
	case e.Also != nil:
		return e.Also(ctx)
	case j.Fail != "":
		return errors.New(j.Fail)
	case j.Ask != "" && answer == nil:
		return runtime.Yield(runtime.YieldRequest{Key: "ask", Message: j.Ask, Schema: []byte(j.Schema)})
	case j.Await != "":
		payment, err := runtime.Await[Payment](ctx, j.Await, runtime.Within(24*time.Hour))
		j.Got = fmt.Sprint(payment.Cents)
		return err
	}
	j.Got = string(answer)
	return nil
}
