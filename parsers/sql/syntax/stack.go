package syntax

/*
#include <pthread.h>
#include <stdint.h>

extern void wirelatchRunHandle(uintptr_t);

static inline void *wirelatch_thread(void *handle) {
	wirelatchRunHandle((uintptr_t)handle);
	return 0;
}

static inline size_t wirelatch_default_stack(void) {
	pthread_attr_t attr;
	size_t size = 0;
	if (pthread_attr_init(&attr)) return 0;
	pthread_attr_getstacksize(&attr, &size);
	pthread_attr_destroy(&attr);
	return size;
}

static inline int wirelatch_run_on_stack(uintptr_t handle, size_t size) {
	pthread_attr_t attr;
	pthread_t thread;
	int err = pthread_attr_init(&attr);
	if (err) return err;
	err = pthread_attr_setstacksize(&attr, size);
	if (!err) err = pthread_create(&thread, &attr, wirelatch_thread, (void *)handle);
	pthread_attr_destroy(&attr);
	return err ? err : pthread_join(thread, 0);
}
*/
import "C"

import (
	"runtime/cgo"
	"syscall"
)

// threadStack is the C stack of the threads that Go makes: whatever the C
// library likes, which is 128 KiB with musl. Overflowing it ends the process.
var threadStack = int(C.wirelatch_default_stack())

// onStack runs work with that many bytes of C stack to spare, on a new thread
// if need be.
func onStack(bytes int, work func()) error {
	if bytes <= threadStack/2 {
		work()
		return nil
	}
	done := make(chan struct{})
	handle := cgo.NewHandle(func() {
		defer close(done)
		work()
	})
	defer handle.Delete()
	if errno := C.wirelatch_run_on_stack(C.uintptr_t(handle), C.size_t(2+bytes>>20)<<20); errno != 0 {
		return syscall.Errno(errno)
	}
	<-done
	return nil
}

//export wirelatchRunHandle
func wirelatchRunHandle(handle C.uintptr_t) {
	cgo.Handle(handle).Value().(func())()
}
