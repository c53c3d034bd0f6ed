package syntax

/*
#include <pthread.h>
#include <stdint.h>

extern void wirelatchRunHandle(uintptr_t);

static inline void *wirelatch_thread(void *handle) {
	wirelatchRunHandle((uintptr_t)handle);
	return 0;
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

// onStack runs work on a new thread whose C stack has the given size. The
// threads that Go makes get whatever the C library likes, 128 KiB with musl,
// and overflowing that ends the process.
func onStack(mebibytes int, work func()) error {
	done := make(chan struct{})
	handle := cgo.NewHandle(func() {
		defer close(done)
		work()
	})
	defer handle.Delete()
	if errno := C.wirelatch_run_on_stack(C.uintptr_t(handle), C.size_t(mebibytes)<<20); errno != 0 {
		return syscall.Errno(errno)
	}
	<-done
	return nil
}

//export wirelatchRunHandle
func wirelatchRunHandle(handle C.uintptr_t) {
	cgo.Handle(handle).Value().(func())()
}
