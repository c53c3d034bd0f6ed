package audit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/wirelatch/wirelatch/internal/atomicfile"
)

// maxFileAge makes a quiet log begin new files, without which nothing in it could expire.
const maxFileAge = 24 * time.Hour

// expire deletes the oldest files, up to the last whose header is older than the
// retention. It first signs where the log now begins. That header's time vouches
// for all before it, so a file that someone removed early is never covered up.
func (k *keeper) expire(now time.Time) error {
	dir, cutoff := k.writer.dir, now.Add(-k.retention)
	k.writer.rotateIfBegunBefore(now.Add(-min(k.retention, maxFileAge)))
	files, err := listFiles(dir)
	if err != nil {
		return err
	}
	var (
		begins  checkpoint
		expired []fileName
	)
	for i, name := range files {
		if header, _, err := readHeader(dir, name); err == nil && header.time.Before(cutoff) {
			begins, expired = header, files[:i]
		}
		if info, err := os.Stat(name.in(dir)); err != nil || !info.ModTime().Before(cutoff) {
			break
		}
	}
	if len(expired) == 0 {
		return nil
	}
	if err := errors.Join(atomicfile.Sync(begins.file.in(dir)), atomicfile.Sync(dir)); err != nil {
		return err
	}
	if err := k.save(beginsMark, begins); err != nil {
		return err
	}
	k.log.Info("deleting expired audit files", "files", len(expired), "checkpoint", begins.signed(k.sign))
	for _, name := range expired {
		if header, _, headerErr := readHeader(dir, name); headerErr == nil && name.chain < begins.file.chain {
			_ = os.Remove(filepath.Join(checkpointDir(dir), header.chain)) // verify passes over one that is left
		}
		err = errors.Join(err, os.RemoveAll(indexDir(dir, name)), os.Remove(name.in(dir)))
	}
	var event buffer
	event.event(EventRetention, "", fmt.Sprintf("deleted the files from %s to %s", expired[0], expired[len(expired)-1]))
	k.writer.writeLater(event)
	return err
}

func (w *writer) rotateIfBegunBefore(cutoff time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake()
	if header, _, err := readHeader(w.dir, w.file.name); err == nil && header.time.Before(cutoff) && w.err() == nil {
		if err = w.rotate(); err == nil {
			err = w.flush()
		}
		w.fail(err)
	}
}

// readHeader checks a file's first line against its own hash, and returns it
// unsigned, with the state of the chain before it.
func readHeader(dir string, name fileName) (checkpoint, chain, error) {
	for line, err := range linesFrom(name.in(dir), 0) {
		header, err := parseLine(name.in(dir), line, err)
		if err != nil {
			return checkpoint{}, chain{}, err
		}
		before := chainBefore(header)
		after := before
		if !after.last.seals(line) {
			break
		}
		return checkpoint{beginsMark, name, before.name, before.length + 1, header.Hash, header.Time}, before, nil
	}
	return checkpoint{}, chain{}, errors.New("the file has no sound header")
}
