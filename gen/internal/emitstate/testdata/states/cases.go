package states

import (
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"example.com/states/other"
)

type FlatState struct {
	N     int
	Name  string
	Ratio float64   `json:",omitempty"`
	At    time.Time `json:",omitzero"`
}

type Message struct{ Role, Text string }

type ChatState struct {
	Messages []Message
	Votes    map[string]int
	Counts   []int
	Plan     struct{ Steps []Box[*Chain] }
}

// PlainState holds only what encoding/json also saves exactly.
type PlainState struct {
	Base
	*Deep
	Title   string `json:"title"`
	Dash    int    `json:"-,"`
	Big     int64  `json:"big,string"`
	Quoted  string `json:",string"`
	Empty   string `json:",omitempty"`
	Zero    Point  `json:",omitzero"`
	Small   float32
	Huge    float64
	Bytes   []byte
	Fixed   [2]byte
	ByInt   map[int]bool
	ByLevel map[Level]*string
	At      time.Time
	Wait    time.Duration
	Raw     json.RawMessage
	Number  json.Number
	Any     any
	Set     Set
	Clash   b
}

type FormsState struct {
	Text    string          `json:",omitempty"`
	Float   float64         `json:",omitempty"`
	Complex complex64       `json:",omitempty"`
	Slice   []int           `json:",omitempty"`
	Pointer *[]int          `json:",omitempty"`
	Map     map[string]int  `json:",omitempty"`
	Any     any             `json:",omitempty"`
	Figure  Figure          `json:",omitempty"`
	At      time.Time       `json:",omitzero"`
	Raw     json.RawMessage `json:",omitempty"`
	*Sparse
}

type ShadowingState struct {
	Base
	ID int
	time.Time
}

type LoopState struct {
	Chain  *Chain
	Tree   Tree
	Any    any
	Figure Figure
	Floats map[float64]int
	Times  map[time.Time]int
	Fussy  []Fussy
	Halves map[Half]int
	Vault  map[string]any `takeln:"secret"`
	Listed any            //takeln:oneof int,[]any
}

// Half is read back as half of what it was.
type Half byte

func (h Half) MarshalText() ([]byte, error) { return []byte{byte(h)}, nil }

func (h *Half) UnmarshalText(text []byte) error {
	*h = Half(text[0] / 2)
	return nil
}

// Fussy misbehaves as it is told.
type Fussy struct{ How []string }

var errFussy = errors.New("hunter2")

func (f Fussy) MarshalJSON() ([]byte, error) {
	switch f.How[0] {
	case "error":
		return nil, errFussy
	case "garbage":
		return []byte("{hunter2"), nil
	}
	return json.Marshal(f.How[0])
}

func (f *Fussy) UnmarshalJSON(data []byte) error {
	if string(data) == `"unreadable"` {
		return errFussy
	}
	f.How = []string{"respelt"}
	return nil
}

type ForeignState struct {
	Closed []*other.Closed `takeln:"json"` //takeln:merge append
	mu     sync.Mutex      `takeln:"transient"`
	Done   chan int        `takeln:"transient" json:"-"`
}

//takeln:dropped Legacy
type RenamedState struct {
	Owner string //takeln:was UserID
	Added int
}

type Login struct {
	User string `json:"user" takeln:"index"`
	Key  string `json:"k/ey" takeln:"secret"`
}

type Folder struct {
	Key      string `takeln:"secret"`
	Children []Folder
}

type TaggedState struct {
	Login  *Login `json:"login"`
	Folder Folder
	Either any        //takeln:oneof Login,int
	Token  string     `takeln:"secret"` //takeln:was Password
	Tries  int        `takeln:"index"`
	Level  Level      `takeln:"index"`
	Due    *time.Time `takeln:"index"`
}

type MergeState struct {
	Text  string
	Plan  struct{ Title, Body string }
	Notes []string       //takeln:merge append
	Log   []byte         //takeln:merge append
	Total uint8          //takeln:merge sum
	Low   float64        //takeln:merge min
	High  Level          //takeln:merge max
	Seen  time.Time      //takeln:merge max
	Votes map[Word][]int //takeln:merge keys
	Last  Point          //takeln:merge last
	Union map[string]int //takeln:merge func=unite
	Hook  func()         `takeln:"transient"`
}

// A Link has a transient field of each kind that compares in its own way.
type Link struct {
	Name   string
	Client *int           `takeln:"transient"`
	Hook   func() int     `takeln:"transient"`
	Cache  map[string]int `takeln:"transient"`
	Buffer []byte         `takeln:"transient"`
	Any    any            `takeln:"transient"`
	Ratio  float64        `takeln:"transient"`
	Hooks  [1]func()      `takeln:"transient"`
	Mixed  struct {
		N    int
		List []int
	} `takeln:"transient"`
}

type TransientState struct {
	Link
	Ruled  Link //takeln:merge last
	Behind *Link
	Counts map[int8]int //takeln:merge keys
}

// unite changes all its arguments.
func unite[K comparable, V any](base, merged, branch map[K]V) (map[K]V, error) {
	if len(branch) > 3 {
		return nil, errFussy
	}
	maps.Copy(merged, branch)
	clear(base)
	clear(branch)
	return merged, nil
}

type ListState []string

// Verdict is what the reviewer decides.
//
//takeln:input
type Verdict string

const (
	Publish Verdict = "publish"
	Reject  Verdict = "reject"
)

// Review is a "reviewer's" `answer`.
//
//takeln:input
type Review struct {
	Verdict Verdict `json:"verdict"`
	// Stars counts from 0.
	Stars  uint8          `json:"stars"`
	Second *Verdict       `json:"second"`
	Within time.Duration  `json:"within,omitempty"`
	Notes  map[string]int `json:"notes,omitempty"`
}

// Grants has a secret in its keys, and no field around them.
//
//takeln:input
type Grants map[Login]any
