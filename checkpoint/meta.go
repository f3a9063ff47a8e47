package checkpoint

import "time"

// Status says where a thread stands.
type Status string

// The statuses of a thread. Later versions may add more.
const (
	// Running means that a process holds the thread and is working on it.
	Running Status = "running"
	// Queued means that work was handed over on purpose, and waits for a process or a gate.
	Queued Status = "queued"
	// Retrying means that nothing can run until a retry's pause ends.
	Retrying Status = "retrying"
	// Abandoned means that work is due because its holder died, or its context ended.
	Abandoned Status = "abandoned"
	// Complete means that nothing is left to run.
	Complete Status = "complete"
	// Yielded means that the thread waits for an answer, a signal or a time.
	Yielded Status = "yielded"
	// Interrupted means that the thread is paused until it is resumed.
	Interrupted Status = "interrupted"
	// Failed means that the thread stopped on an error and can be resumed.
	Failed Status = "failed"
	// Cancelled means that the thread's turn was ended for good.
	Cancelled Status = "cancelled"
)

// Meta describes a checkpoint: a thread's position between two waves of nodes.
type Meta struct {
	// ID is a UUID that names the checkpoint within its thread.
	ID       string
	ThreadID string
	// Next lists the nodes that were due.
	Next   []string
	Status Status
	// Turn counts the thread's turns from 1. It is 0 before the turn of the message that made the thread.
	Turn int
	// Undo says that the turn had been cancelled, and had gone on from its oncancel nodes.
	Undo bool
	// GraphVersion is a hash of the description of the graph that ran.
	GraphVersion string
	// StateSchemaVersion is the graph's version=N.
	StateSchemaVersion int
	// Questions lists what the thread was asking when it stopped here.
	Questions []Question
	// Answers lists the answers that arrived before the next checkpoint.
	Answers   []Answer
	CreatedAt time.Time

	_ struct{}
}

// A Question is something that a node has asked a person.
type Question struct {
	// ID names this one asking. A node that asks again gets a new one.
	ID string
	// Key is the name that the node gave the question.
	Key string
	// Node is the node that asked.
	Node    string
	Message string
	// Schema is the JSON Schema that an answer must meet. Without one, any JSON will do.
	Schema []byte
	// Data is JSON that the node attached for the person to see.
	Data []byte
	// AskedAt is when the question was first asked.
	AskedAt time.Time
	// ExpiresAt is when the question closes unanswered, or zero for never.
	ExpiresAt time.Time

	_ struct{}
}
