package scratchpg

import "net"

// FreePort returns a loopback port for a server to listen on. It leaves the port in
// TIME_WAIT, so that for a minute Linux gives it to nobody who does not ask by number.
func FreePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	caller, err := net.DialTCP("tcp", nil, address)
	if err != nil {
		return 0, err
	}
	defer caller.Close()
	called, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	return address.Port, called.Close() // the side that closes first is the one that waits
}
