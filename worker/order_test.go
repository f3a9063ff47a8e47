package worker

import (
	"strconv"
	"testing"

	"github.com/takeln/takeln/checkpoint"
)

func TestEndlessNewcomersStarveNoBacklog(t *testing.T) {
	table := timetable{front: map[int]int64{2: 2 * quantum}, last: map[checkpoint.Share]int64{}}
	big := checkpoint.Share{Tenant: "big", Priority: 2}
	table.next(big)
	waiting := table.next(big)
	table.front[2] = waiting
	ahead := 0
	for ; ahead <= quantum; ahead++ {
		time := table.next(checkpoint.Share{Tenant: strconv.Itoa(ahead), Priority: 2})
		if time >= waiting {
			break
		}
		table.front[2] = time // the queue is never without a newcomer
	}
	if ahead == 0 || ahead > quantum {
		t.Errorf("%d newcomers went ahead of a waiting job", ahead)
	}
}
