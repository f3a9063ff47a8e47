package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/cloudwego/eino/schema"
	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

const (
	// turnMessages is how many messages a turn adds, and timedTurns how many turns of one chat are timed.
	turnMessages = 6
	timedTurns   = 4
	arguments    = `{"port":"Brest","days":2}`
)

// An sdk is all that a chat turn needs to know of one SDK's messages, M, and the state that holds them, S.
type sdk[S, M any] struct {
	graphs.Dialect[M]
	graph    func(graphs.Assistant[M], checkpoint.Store) *runtime.Graph[S]
	messages func(*S) *[]M
}

var openAI = sdk[graphs.OpenAIChat, openai.ChatCompletionMessageParamUnion]{
	Dialect: graphs.Dialect[openai.ChatCompletionMessageParamUnion]{
		User: openai.UserMessage[string], Reply: openai.AssistantMessage[string],
		Calling: func(calls []string) openai.ChatCompletionMessageParamUnion {
			var reply openai.ChatCompletionAssistantMessageParam
			for _, id := range calls {
				reply.ToolCalls = append(reply.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
					ID: id, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: "tides", Arguments: arguments},
				}})
			}
			return openai.ChatCompletionMessageParamUnion{OfAssistant: &reply}
		},
		Result: func(call, text string) openai.ChatCompletionMessageParamUnion { return openai.ToolMessage(text, call) },
	},
	graph: func(a graphs.Assistant[openai.ChatCompletionMessageParamUnion], s checkpoint.Store) *runtime.Graph[graphs.OpenAIChat] {
		return graphs.NewOpenAIAgentGraph(&graphs.OpenAIAgent{Assistant: a}, s)
	},
	messages: func(s *graphs.OpenAIChat) *[]openai.ChatCompletionMessageParamUnion { return &s.Messages },
}

var claude = sdk[graphs.AnthropicChat, anthropic.MessageParam]{
	Dialect: graphs.Dialect[anthropic.MessageParam]{
		User: func(text string) anthropic.MessageParam {
			return anthropic.NewUserMessage(anthropic.NewTextBlock(text))
		},
		Reply: func(text string) anthropic.MessageParam {
			return anthropic.NewAssistantMessage(anthropic.NewTextBlock(text))
		},
		Calling: func(calls []string) anthropic.MessageParam {
			var blocks []anthropic.ContentBlockParamUnion
			for _, id := range calls {
				blocks = append(blocks, anthropic.NewToolUseBlock(id, json.RawMessage(arguments), "tides"))
			}
			return anthropic.NewAssistantMessage(blocks...)
		},
		Result: func(call, text string) anthropic.MessageParam {
			return anthropic.NewUserMessage(anthropic.NewToolResultBlock(call, text, false))
		},
	},
	graph: func(a graphs.Assistant[anthropic.MessageParam], s checkpoint.Store) *runtime.Graph[graphs.AnthropicChat] {
		return graphs.NewAnthropicAgentGraph(&graphs.AnthropicAgent{Assistant: a}, s)
	},
	messages: func(s *graphs.AnthropicChat) *[]anthropic.MessageParam { return &s.Messages },
}

var eino = sdk[graphs.EinoChat, *schema.Message]{
	Dialect: graphs.Dialect[*schema.Message]{
		User: schema.UserMessage, Reply: func(text string) *schema.Message { return schema.AssistantMessage(text, nil) },
		Calling: func(calls []string) *schema.Message {
			reply := schema.AssistantMessage("", nil)
			for _, id := range calls {
				reply.ToolCalls = append(reply.ToolCalls, schema.ToolCall{ID: id, Function: schema.FunctionCall{Name: "tides", Arguments: arguments}})
			}
			return reply
		},
		Result: func(call, text string) *schema.Message { return schema.ToolMessage(text, call) },
	},
	graph: func(a graphs.Assistant[*schema.Message], s checkpoint.Store) *runtime.Graph[graphs.EinoChat] {
		return graphs.NewEinoAgentGraph(&graphs.EinoAgent{Assistant: a}, s)
	},
	messages: func(s *graphs.EinoChat) *[]*schema.Message { return &s.Messages },
}

// history returns n messages of earlier turns.
func (k sdk[S, M]) history(n int) (messages []M) {
	for i, m := range english.messages(n) {
		switch step := i % turnMessages; step {
		case 0:
			messages = append(messages, k.User(m.Content))
		case 1:
			messages = append(messages, k.Calling(graphs.ToolCalls))
		case turnMessages - 1:
			messages = append(messages, k.Reply(m.Content))
		default:
			messages = append(messages, k.Result(graphs.ToolCalls[step-2], m.Content))
		}
	}
	return messages
}

// A chatter starts a chat with a history. It returns the ways to take a turn, which gives the count of messages, and to delete the chat.
type chatter[M any] func(history []M) (turn func() int, remove func())

// turns times the turns of a chat whose last one has just ended with so many messages.
// If cold is set, each is taken by a graph that has never seen the thread, as in another process.
func (k sdk[S, M]) turns(messages int, cold bool) func(*lab) field {
	return func(l *lab) field {
		assistant := graphs.Assistant[M]{Dialect: k.Dialect, Text: english.messages(1)[0].Content}
		history := k.history(max(l.size(messages)-turnMessages, 0))
		timing := func(start chatter[M]) trial {
			return func(w *watch) {
				turn, remove := start(history)
				turn()
				for i := range timedTurns {
					var count int
					w.time(func() { count = turn() })
					expect("the number of messages", count, len(history)+(i+2)*turnMessages)
				}
				remove()
			}
		}
		return field{ours: timing(k.onTakeln(l, assistant, cold)), peers: []peer{{"DBOS", timing(onDBOS(l, assistant))}}}
	}
}

func (k sdk[S, M]) onTakeln(l *lab, assistant graphs.Assistant[M], cold bool) chatter[M] {
	s := onPostgres(l).Store
	g := k.graph(assistant, s)
	return func(history []M) (func() int, func()) {
		id := l.id()
		return func() int {
			if cold {
				g = k.graph(assistant, s)
			}
			chat := completed(g.Continue(l.ctx, id, func(chat *S) error {
				messages := k.messages(chat)
				if *messages == nil {
					*messages = append(*messages, history...)
				}
				*messages = append(*messages, k.User(assistant.Text))
				return nil
			}))
			return len(*k.messages(&chat))
		}, func() { remove(l, g, id) }
	}
}

// onDBOS does the least that it can: it reads the history once, outside any step, and adds the turn's messages in its last.
func onDBOS[M any](l *lab, assistant graphs.Assistant[M]) chatter[M] {
	db := l.newDatabase()
	must(db.conn.Exec(l.ctx, "CREATE TABLE messages (chat text, n integer, data bytea, PRIMARY KEY (chat, n))"))
	pool := must(pgxpool.New(l.ctx, db.url))
	l.cleanup(pool.Close)
	add := func(chat string, from int, messages []M) {
		rows := make([][]byte, len(messages))
		for i := range messages {
			rows[i] = must(json.Marshal(messages[i]))
		}
		must(pool.Exec(l.ctx, "INSERT INTO messages SELECT $1, $2 + n, data FROM unnest($3::bytea[]) WITH ORDINALITY AS r(data, n)", chat, from, rows))
	}
	turn := func(ctx dbos.Context, chat string) (int, error) {
		rows := must(pool.Query(ctx, "SELECT data FROM messages WHERE chat = $1 ORDER BY n", chat))
		messages := must(pgx.CollectRows(rows, func(row pgx.CollectableRow) (m M, _ error) {
			return m, json.Unmarshal(row.RawValues()[0], &m)
		}))
		earlier := len(messages)
		step := func(name string, do func() M) {
			messages = append(messages, must(dbos.RunAsStep(ctx, func(context.Context) (M, error) { return do(), nil }, dbos.WithStepName(name))))
		}
		messages = append(messages, assistant.User(assistant.Text))
		step("model", func() M { return assistant.Calling(graphs.ToolCalls) })
		for _, call := range graphs.ToolCalls {
			step("tool", func() M { return assistant.Result(call, assistant.Text) })
		}
		step("model", func() M {
			reply := assistant.Reply(assistant.Text)
			add(chat, earlier, append(messages[earlier:], reply))
			return reply
		})
		return len(messages), nil
	}
	ctx := newDBOS(l, dbos.Config{DatabaseURL: db.url})
	dbos.RegisterWorkflow(ctx, turn)
	check(dbos.Launch(ctx))
	return func(history []M) (func() int, func()) {
		chat := l.id()
		add(chat, 0, history)
		return func() int {
			return must(must(dbos.RunWorkflow(ctx, turn, chat, dbos.WithWorkflowID(l.id()))).GetResult())
		}, func() { must(pool.Exec(l.ctx, "DELETE FROM messages WHERE chat = $1", chat)) }
	}
}

func turnRows() []row {
	name := func(sdk string, messages int, cold bool) string {
		return fmt.Sprintf("chat turn, %s, %s messages%s", sdk, number(float64(messages)), map[bool]string{true: ", cold"}[cold])
	}
	return []row{
		race(name("OpenAI", 50, false), goal{faster: 2}, openAI.turns(50, false)),
		race(name("OpenAI", 1000, false), goal{faster: 5}, openAI.turns(1000, false)),
		race(name("Anthropic", 1000, false), goal{faster: 5}, claude.turns(1000, false)),
		race(name("Eino", 1000, false), goal{faster: 3}, eino.turns(1000, false)),
		race(name("OpenAI", 50, true), goal{faster: 1}, openAI.turns(50, true)),
		race(name("OpenAI", 1000, true), goal{faster: 1}, openAI.turns(1000, true)),
		race(name("Anthropic", 1000, true), goal{faster: 1}, claude.turns(1000, true)),
		race(name("Eino", 1000, true), goal{faster: 1}, eino.turns(1000, true)),
	}
}
