//go:build !linux

package tool

// A watcher knows nothing here, so a root is read again for each run.
type watcher struct{}

func newWatcher() *watcher                 { return nil }
func (*watcher) close()                    {}
func (*watcher) add(_, _ string) bool      { return false }
func (*watcher) changes() ([]string, bool) { return nil, false }
