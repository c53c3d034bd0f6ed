package calls

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"
)

const (
	// DefaultPatience stays under the 60 s after which MCP clients give up on a call.
	DefaultPatience = 50 * time.Second

	maxKept = 64
	keptFor = time.Hour // after it has ended
)

// keptCalls are those whose callers were given an id and have not yet seen the result.
type keptCalls struct {
	mu   sync.Mutex
	byID map[string]*running
}

func (k *keptCalls) find(test func(*running) bool) *running {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, call := range k.byID {
		if test(call) {
			return call
		}
	}
	return nil
}

func (k *keptCalls) keep(call *running) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byID == nil {
		k.byID = map[string]*running{}
	}
	for id, other := range k.byID { // results that nobody came back for give way
		if len(k.byID) == maxKept && other.over() {
			delete(k.byID, id)
		}
	}
	if len(k.byID) == maxKept {
		return false
	}
	k.byID[call.id] = call
	go func() {
		<-call.ended
		id := call.id
		time.AfterFunc(keptFor, func() { k.forget(id) })
	}()
	return true
}

func (k *keptCalls) forget(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.byID, id)
}

func (r *Runner) patiently(ctx context.Context, tool *Tool, arguments json.RawMessage) Result {
	digest := sha256.Sum256(append([]byte(tool.Name+"\n"), arguments...))
	// A model that repeats a change in place of retrying it must not make it twice.
	if same := r.kept.find(func(call *running) bool { return call.digest == digest }); same != nil && (tool.Reach != Reads || !same.over()) {
		stale := same.over()
		result := r.rejoin(ctx, same)
		if stale {
			result.Summary += " This is the result of the same call from earlier. It was not made again; repeat it if you mean to."
		}
		return result
	}
	call := r.start(ctx, digest, func(ctx context.Context) Result { return tool.run(r, ctx, arguments) })
	switch {
	case call.await(ctx, r.patience):
		return call.result
	case ctx.Err() == nil && r.kept.keep(call):
		return call.pending()
	}
	call.cancel()
	return failed("The call was given up, as it was cancelled or %d others are waiting. Finish those with retry, and check whether a change went through before you repeat it.", maxKept)
}

func (r *Runner) rejoin(ctx context.Context, call *running) Result {
	if call.arrive(); !call.await(ctx, r.patience) {
		return call.pending()
	}
	r.kept.forget(call.id)
	return call.result
}

type retryArguments struct {
	ID     string `json:"id" jsonschema:"the id that an unfinished call returned"`
	Cancel bool   `json:"cancel,omitempty" jsonschema:"give the call up"`
}

func retryTool() Tool {
	tool := newTool("retry", Reads, always, (*Runner).retry,
		"Waits again for a call that came back unfinished, usually because a person must approve it, and returns its result. An approved call runs only once you do this, and never twice.")
	tool.unkept = true
	return tool
}

func (r *Runner) retry(ctx context.Context, in retryArguments) Result {
	call := r.kept.find(func(call *running) bool { return call.id == in.ID })
	if call == nil {
		return failed("No call has the id %.40q: its result was already returned, or this server has restarted. Check whether it took effect, and if not make it again.", in.ID)
	}
	if in.Cancel && !call.over() {
		call.cancel()
		<-call.ended
		r.kept.forget(call.id)
		if call.result.Failed {
			return done("The call is given up. If it was already past its approval, check what it changed.")
		}
	}
	return r.rejoin(ctx, call)
}
