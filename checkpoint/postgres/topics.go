package postgres

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// News of streams has a channel of its own, so that it wakes no worker. A notification
// holds its sender and then topics, all in hex. One that is lost only leaves the job to the poll.

const (
	// topicGap is the least time between one process's notifications of topics.
	topicGap = 2 * time.Millisecond
	// maxTopics fit in the 7,999 bytes of a notification.
	maxTopics = 800
)

func (s *settings) topicChannel() string { return s.channel() + "_streams" }

// untold holds the topics that other processes are yet to hear of.
type untold struct {
	added chan struct{} // holds a token once there is one

	mu     sync.Mutex
	topics map[sqlstore.Topic]bool
}

func newUntold() *untold {
	return &untold{added: make(chan struct{}, 1), topics: map[sqlstore.Topic]bool{}}
}

func (u *untold) add(topics []sqlstore.Topic) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, topic := range topics {
		u.topics[topic] = true
	}
	bell.Nudge(u.added)
}

func (u *untold) take() []sqlstore.Topic {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.topics)
	return slices.Collect(maps.Keys(u.topics))
}

func (db *database) keepTelling(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-db.untold.added:
		}
		for topics := range slices.Chunk(db.untold.take(), maxTopics) {
			payload := strconv.AppendInt(nil, db.owner, 16)
			for _, topic := range topics {
				payload = strconv.AppendUint(append(payload, ' '), uint64(topic), 16)
			}
			_ = db.runPrepared(context.Background(), db.aside, request{sql: db.sql.tell, args: []any{db.topicChannel(), string(payload)}})
		}
		sqlstore.Sleep(ctx, topicGap)
	}
}

// topicsIn returns the topics of a notification, unless this store sent it and so has woken its own followers.
func (db *database) topicsIn(payload string) []sqlstore.Topic {
	sender, rest, _ := strings.Cut(payload, " ")
	if sender == strconv.FormatInt(db.owner, 16) {
		return nil
	}
	var topics []sqlstore.Topic
	for field := range strings.FieldsSeq(rest) {
		if topic, err := strconv.ParseUint(field, 16, 32); err == nil {
			topics = append(topics, sqlstore.Topic(topic))
		}
	}
	return topics
}
