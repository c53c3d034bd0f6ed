package monitor

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"

	"github.com/wirelatch/wirelatch/internal/version"
)

// runtime uses the names that Prometheus's own Go client does, which dashboards expect.
func (p page) runtime() {
	p.gauge("wirelatch_build_info", "The running version.", "version", "go_version").add(1, version.String(), runtime.Version())
	p.gauge("go_goroutines", "Goroutines that exist.").add(float64(runtime.NumGoroutine()))
	for _, m := range []struct{ kind, name, source, help string }{
		{"gauge", "go_threads", "/sched/threads/total:threads", "Threads that the runtime owns."},
		{"gauge", "go_gc_heap_live_bytes", "/gc/heap/live:bytes", "Heap that the last collection found in use."},
		{"gauge", "go_memstats_heap_alloc_bytes", "/memory/classes/heap/objects:bytes", "Heap in use, or not yet collected."},
		{"gauge", "go_memstats_next_gc_bytes", "/gc/heap/goal:bytes", "Heap at which the next collection should end."},
		{"gauge", "go_memstats_stack_inuse_bytes", "/memory/classes/heap/stacks:bytes", "Memory in goroutines' stacks."},
		{"gauge", "go_memstats_sys_bytes", "/memory/classes/total:bytes", "Memory that the runtime has mapped."},
		{"counter", "go_memstats_alloc_bytes_total", "/gc/heap/allocs:bytes", "Heap ever allocated."},
		{"counter", "go_gc_cycles_total_gc_cycles_total", "/gc/cycles/total:gc-cycles", "Collections completed."},
	} {
		sample := []metrics.Sample{{Name: m.source}}
		metrics.Read(sample)
		p.begin(m.kind, m.name, m.help, nil).add(float64(sample[0].Value.Uint64()))
	}
}

// process leaves out what the system does not tell: macOS has no /proc.
func (p page) process(started time.Time) {
	p.gauge("process_start_time_seconds", "When the gateway started.").add(float64(started.Unix()))
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil {
		p.counter("process_cpu_seconds_total", "User and system time spent.").add(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds())
	}
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		p.gauge("process_max_fds", "Descriptors that may be open.").add(float64(limit.Cur))
	}
	if open, err := os.ReadDir("/dev/fd"); err == nil {
		p.gauge("process_open_fds", "Descriptors that are open.").add(float64(len(open) - 1)) // less the folder's own
	}
	var virtual, resident int
	pages, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(pages), &virtual, &resident); err == nil {
		p.gauge("process_resident_memory_bytes", "Memory that is resident.").add(float64(resident * os.Getpagesize()))
	}
}
