package audit

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

const (
	keepInterval   = time.Second
	printInterval  = time.Minute
	expireInterval = time.Hour

	// The log is indexed once it has grown by less than a block in each of quietTicks.
	quietTicks = 10
)

// A keeper signs, expires and indexes a log, away from the write path.
type keeper struct {
	writer    *writer
	sign      Signer
	log       *slog.Logger
	retention time.Duration

	stop    context.CancelFunc
	running sync.WaitGroup
	closing sync.Once

	saved, printed checkpoint
	failing        bool
}

func (k *keeper) start() {
	ctx, stop := context.WithCancel(context.Background())
	k.stop = stop
	var expired time.Time
	k.every(ctx, func() {
		if k.retention > 0 && time.Since(expired) >= min(expireInterval, k.retention) {
			expired = time.Now()
			if err := k.expire(expired); err != nil {
				k.log.Warn("old audit files were not deleted", "error", err)
			}
		}
		k.checkpoint(printInterval)
	})
	k.every(ctx, k.indexWhenQuiet(ctx))
}

func (k *keeper) every(ctx context.Context, work func()) {
	k.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(keepInterval):
				work()
			}
		}
	})
}

// close closes the writer too, and signs its last record.
func (k *keeper) close() (err error) {
	k.closing.Do(func() {
		k.stop()
		k.running.Wait()
		err = k.writer.close()
		k.checkpoint(0)
	})
	return err
}

func (k *keeper) save(name string, c checkpoint) error {
	dir := checkpointDir(k.writer.dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return errors.Join(atomicfile.Write(filepath.Join(dir, name), []byte(c.signed(k.sign)+"\n"), 0o600), atomicfile.Sync(filepath.Dir(dir)))
}

// checkpoint signs the newest record that is synced, so that a power cut cannot pass for a cut tail.
func (k *keeper) checkpoint(printEvery time.Duration) {
	head := *k.writer.synced.Load()
	head.time = time.Now()
	if head.number != k.saved.number {
		err := k.save(head.chain, head)
		if err == nil {
			k.saved = head
		} else if !k.failing {
			k.log.Warn("the audit log's checkpoint cannot be saved; trying again every second", "error", err)
		}
		k.failing = err != nil
	}
	if head.number != k.printed.number && head.time.Sub(k.printed.time) >= printEvery {
		k.printed = head
		k.log.Info("signed the audit log", "checkpoint", head.signed(k.sign))
	}
}

// indexWhenQuiet returns the work of one tick. Whatever it leaves, or fails at, a search will do.
func (k *keeper) indexWhenQuiet(ctx context.Context) func() {
	var (
		seen, indexed int64
		quiet         int
		oldest        fileName // the files before it are done
	)
	written := &k.writer.written
	return func() {
		before := seen
		if seen, quiet = written.Load(), quiet+1; seen-before >= defaultBlockBytes {
			quiet = 0
		}
		if quiet < quietTicks || (indexed > 0 && seen-indexed < defaultBlockBytes) {
			return
		}
		x, newest := indexer{Folder: Folder{Dir: k.writer.dir}}, k.writer.synced.Load().file
		began, idle := time.Now(), true
		err := x.walk(ctx, place{}, oldest, nil, func(*logFile, *block, place) (bool, error) {
			idle = written.Load()-seen < defaultBlockBytes*(1+int64(time.Since(began)/keepInterval))
			return idle, nil
		})
		if idle {
			indexed = seen
		}
		if idle && err == nil {
			oldest = newest
		}
	}
}
