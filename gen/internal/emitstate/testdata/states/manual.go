package states

import (
	"net/http"
	"strings"
)

// The examples of docs/state.md.

type OrderState struct {
	Customer string       `json:"customer" takeln:"index"`
	Card     string       `takeln:"secret"`
	Client   *http.Client `takeln:"transient"`
	Payment  Payment
}

//takeln:oneof Cash,*Transfer
type Payment interface{ Amount() int }

type (
	Cash     struct{ Cents int }
	Transfer struct{ Cents int }
)

func (c Cash) Amount() int      { return c.Cents }
func (t *Transfer) Amount() int { return t.Cents }

type ResearchState struct {
	Findings []string       //takeln:merge append
	Tokens   int            //takeln:merge sum
	Scores   map[string]int //takeln:merge keys
	Summary  string         //takeln:merge func=joinSummaries
}

func joinSummaries(base, merged, branch string) (string, error) {
	return merged + strings.TrimPrefix(branch, base), nil
}

//takeln:dropped Mood
type ArticleState struct {
	Headline string //takeln:was Title
	Tags     []string
}

type ArticleV1 struct {
	Title string
	Tags  string
}

//takeln:migrate from=1
func splitTags(old ArticleV1) (ArticleState, error) {
	return ArticleState{Headline: old.Title, Tags: strings.Fields(old.Tags)}, nil
}
