package wireguard

import (
	"sync/atomic"
	"time"
)

const (
	maxBacklog = 512

	// A backlog that stands still this long is of packets that were dropped.
	backlogPatience = 5 * time.Millisecond
)

// A backlog counts the packets that are inside wireguard-go, going one way.
// Each takes 64 KiB there, and its own queues would hold gigabytes of them.
type backlog struct {
	packets atomic.Int32
	drained chan struct{}
}

func newBacklog() *backlog { return &backlog{drained: make(chan struct{}, 1)} }

func (b *backlog) enter(n int) { b.packets.Add(int32(min(n, batchSize) & 0xff)) }

func (b *backlog) leave(n int) {
	gone := int32(min(n, batchSize) & 0xff)
	switch left := b.packets.Add(-gone); {
	case left < 0:
		b.packets.Store(0)
	case left <= maxBacklog/2 && left+gone > maxBacklog/2:
		select {
		case b.drained <- struct{}{}:
		default:
		}
	}
}

// wait returns at once unless the backlog is full, and then when half has gone.
func (b *backlog) wait() {
	if b.packets.Load() < maxBacklog {
		return
	}
	for before := b.packets.Load(); before > maxBacklog/2; before = b.packets.Load() {
		select {
		case <-b.drained:
		case <-time.After(backlogPatience):
			b.packets.CompareAndSwap(before, 0)
		}
	}
}
