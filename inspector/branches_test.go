package inspector_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func TestAQuestionWhoseRivalsTimeHasComeIsNotOffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		id := sample.Run(t, deal.NewBrokerGraph(&deal.Broker{}, store), "a", deal.Deal{Patience: time.Hour}, runtime.Yielded).Questions[0].ID
		s := newSite(t, store, asEditor)
		s.shows(http.StatusOK, "?view=inbox", "Send the answer", "It is withdrawn by", "in the branch Draft")

		time.Sleep(time.Hour)
		s.shows(http.StatusOK, "?view=inbox", "No question is waiting")
		if page := s.shows(http.StatusOK, "?thread=a", "came first, which withdrew"); strings.Contains(page, "Send the answer") {
			t.Error("the question is still offered")
		}
		s.call(http.StatusConflict, "?thread=a&question="+id, url.Values{"question": {id}}.Encode())
	})
}

func TestANodeOfManyStepsMakesAShortPage(t *testing.T) {
	store, d := memory.New(), deal.Deal{Patience: time.Hour}
	for i := range 10_000 {
		d.Parts = append(d.Parts, strconv.Itoa(i))
	}
	sample.Run(t, deal.NewBrokerGraph(&deal.Broker{Secret: sample.Secret}, store), "a", d, runtime.Yielded)
	page := newSite(t, store).shows(http.StatusOK, "?thread=a", "plus 10000 steps, cost 2500", "and 9980 more", "Price(&#34;9999&#34;)", "ran 10000 times")
	if len(page) > 100<<10 || strings.Contains(page, sample.Secret) {
		t.Errorf("the page has %d bytes, or a secret", len(page))
	}
}
