package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cloudwego/eino/compose"
	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite" // registers modernc's driver

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/runtime"
)

// An engine runs the durable workloads. Each function runs one new thread to its end and checks the result.
type engine struct {
	name  string
	chain func()
	// chat takes a step for each message of a script, and adds that message.
	chat func()
	// steps is chat within one node, where the engine has nodes.
	steps func()
	// gated sets up a limit that all processes share, and returns chain behind that.
	gated func() (chain func())
	size  func() int64
}

// An engineKind starts an engine on an empty database.
type engineKind func(l *lab, script []graphs.Message) engine

func takelnOn(kind storeKind) engineKind {
	return func(l *lab, script []graphs.Message) engine {
		s := kind(l)
		chain := graphs.NewChainGraph(new(graphs.Chain), s.Store)
		chatting := func(g *runtime.Graph[graphs.Chat]) func() {
			return func() {
				chat := completed(g.Run(l.ctx, l.id(), graphs.Chat{Turns: len(script)}))
				expect("that the chat is the script", slices.Equal(chat.Messages, script), true)
			}
		}
		return engine{
			name: "takeln", size: s.size,
			chain: func() { count(l, chain, l.id()) },
			gated: func() func() {
				g := graphs.NewGatedGraph(&graphs.Gated{Gate: runtime.Gate{Name: "model", Concurrent: neverFull}}, s.Store)
				return func() { count(l, g, l.id()) }
			},
			chat:  chatting(graphs.NewTalkGraph(reciting(script), s.Store)),
			steps: chatting(graphs.NewGathererGraph(gatherer(script), s.Store)),
		}
	}
}

// reciting adds the script's next message in each turn.
func reciting(script []graphs.Message) *graphs.Talk {
	return &graphs.Talk{Edit: func(s *graphs.Chat) { s.Messages = append(s.Messages, script[s.Turn]) }}
}

// completed returns the state of a thread that must be complete.
func completed[S any](res runtime.Result[S], err error) S {
	check(err)
	expect("the status", res.Status, runtime.Complete)
	return res.State
}

// count runs a chain or a fan.
func count(l *lab, g *runtime.Graph[graphs.Count], id string) {
	expect("the count", completed(g.Run(l.ctx, id, graphs.Count{})).N, graphs.Nodes)
}

var registerEinoMerge = sync.OnceFunc(func() {
	compose.RegisterValuesMergeFunc(func(counts []graphs.Count) (sum graphs.Count, _ error) {
		for _, c := range counts {
			sum.N += c.N
		}
		return sum, nil
	})
})

// einoCount compiles Eino's equivalent of the chain or the fan, and returns a function that runs it.
func einoCount(l *lab, parallel bool, mode compose.NodeTriggerMode) func() {
	registerEinoMerge()
	g := compose.NewGraph[graphs.Count, graphs.Count]()
	previous := compose.START
	for i := range graphs.Nodes {
		node := strconv.Itoa(i)
		check(g.AddLambdaNode(node, compose.InvokableLambda(func(_ context.Context, c graphs.Count) (graphs.Count, error) {
			return graphs.Count{N: c.N + 1}, nil
		})))
		check(g.AddEdge(previous, node))
		if parallel || i == graphs.Nodes-1 {
			check(g.AddEdge(node, compose.END))
		} else {
			previous = node
		}
	}
	compiled := must(g.Compile(l.ctx, compose.WithNodeTriggerMode(mode)))
	return func() { expect("Eino's count", must(compiled.Invoke(l.ctx, graphs.Count{})).N, graphs.Nodes) }
}

// dbosOnSQLite has the options that DBOS gives its own pool, but for the mode and the number of connections.
func dbosOnSQLite(mode syncMode, connections int) engineKind {
	return func(l *lab, script []graphs.Message) engine {
		db := l.openSQL("sqlite", l.tempFile(), fmt.Sprintf(
			"_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(%d)", mode))
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		e := launchDBOS(l, dbos.Config{SQLiteSystemDB: db}, script)
		l.expectSync(db, mode)
		e.name = fmt.Sprint("DBOS, pool of ", connections)
		e.size = func() int64 { return l.sqliteSize(db) }
		return e
	}
}

func dbosOnPostgres(l *lab, script []graphs.Message) engine {
	db := l.newDatabase()
	e := launchDBOS(l, dbos.Config{DatabaseURL: db.url}, script)
	e.size = db.size
	return e
}

func newDBOS(l *lab, config dbos.Config) dbos.Context {
	// DBOS contacts its maker only if its configuration or these variables tell it to.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DBOS_") {
			check(os.Unsetenv(name))
		}
	}
	config.AppName, config.ApplicationVersion, config.Logger = "bench", "1", slog.New(slog.DiscardHandler)
	ctx := must(dbos.NewContext(l.ctx, config))
	l.closeLater(func() error { return dbos.Shutdown(ctx, 10*time.Second) })
	return ctx
}

func launchDBOS(l *lab, config dbos.Config, script []graphs.Message) engine {
	ctx := newDBOS(l, config)
	chain := func(ctx dbos.Context, c graphs.Count) (_ graphs.Count, err error) {
		for i := 0; i < graphs.Nodes && err == nil; i++ {
			c, err = dbos.RunAsStep(ctx, func(context.Context) (graphs.Count, error) {
				return graphs.Count{N: c.N + 1}, nil
			}, dbos.WithStepName("add"))
		}
		return c, err
	}
	// A step saves only its own message. The workflow does not return the chat, which DBOS would save again.
	chat := func(ctx dbos.Context, turns int) (matches bool, _ error) {
		var messages []graphs.Message
		for turn := range turns {
			m, err := dbos.RunAsStep(ctx, func(context.Context) (graphs.Message, error) {
				return script[turn], nil
			}, dbos.WithStepName("speak"))
			if err != nil {
				return false, err
			}
			messages = append(messages, m)
		}
		return slices.Equal(messages, script), nil
	}
	// A queued workflow's handle polls for its result, so this one tells its caller at once, and is not waited for further.
	var results sync.Map
	queued := func(ctx dbos.Context, id string) (graphs.Count, error) {
		c, err := chain(ctx, graphs.Count{})
		if result, waits := results.LoadAndDelete(id); waits {
			result.(chan graphs.Count) <- c
		}
		return c, err
	}
	dbos.RegisterWorkflow(ctx, queued)
	dbos.RegisterWorkflow(ctx, chain)
	dbos.RegisterWorkflow(ctx, chat)
	check(dbos.Launch(ctx))
	e := engine{
		name: "DBOS",
		chain: func() {
			handle := must(dbos.RunWorkflow(ctx, chain, graphs.Count{}, dbos.WithWorkflowID(l.id())))
			expect("DBOS's count", must(handle.GetResult()).N, graphs.Nodes)
		},
		chat: func() {
			handle := must(dbos.RunWorkflow(ctx, chat, len(script), dbos.WithWorkflowID(l.id())))
			expect("that DBOS's chat is the script", must(handle.GetResult()), true)
		},
	}
	e.steps = e.chat
	e.gated = func() func() {
		queue := must(dbos.RegisterQueue(ctx, "model", dbos.WithGlobalConcurrency(neverFull), dbos.WithQueueBasePollingInterval(time.Millisecond)))
		return func() {
			id, result := l.id(), make(chan graphs.Count, 1)
			results.Store(id, result)
			must(dbos.RunWorkflow(ctx, queued, id, dbos.WithWorkflowID(id), dbos.WithQueue(queue)))
			expect("DBOS's count", (<-result).N, graphs.Nodes)
		}
	}
	return e
}
