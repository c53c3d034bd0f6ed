package calls

import (
	"fmt"
	"strings"
	"testing"
)

func TestBatchesAndPipelinesAreBounded(t *testing.T) {
	if result := new(Runner).batch(t.Context(), make([]Item, 51), Reads); !result.Failed || !strings.Contains(result.Summary, "to 50 calls") {
		t.Errorf("a batch: %+v", result)
	}
	if err := checkSteps(make([]step, 21)); err == nil || !strings.Contains(err.Error(), "to 20 steps") {
		t.Errorf("a pipeline: %v", err)
	}
}

func TestWaitingCallsAreBoundedAndFinishedOnesGiveWay(t *testing.T) {
	var kept keptCalls
	keep := func(id int) (*running, bool) {
		call := &running{id: fmt.Sprint(id), ended: make(chan struct{})}
		return call, kept.keep(call)
	}
	first, _ := keep(1)
	for id := 2; id <= 65; id++ {
		if _, ok := keep(id); ok != (id <= 64) {
			t.Errorf("call %d: kept is %v", id, ok)
		}
	}
	close(first.ended)
	if _, ok := keep(66); !ok {
		t.Error("a finished call kept its place")
	}
}
