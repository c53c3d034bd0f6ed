package box

import "syscall"

// keepTo has a connection use one device, whatever becomes of the routes.
func keepTo(device string) func(_, _ string, conn syscall.RawConn) error {
	return func(_, _ string, conn syscall.RawConn) (err error) {
		if closed := conn.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), device) }); closed != nil {
			return closed
		}
		return err
	}
}
