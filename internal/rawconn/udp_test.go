package rawconn

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"
)

func TestDatagramsGoBothWaysInEachFamily(t *testing.T) {
	for listen, dial := range map[string]string{"127.0.0.1:0": "127.0.0.1", "[::1]:0": "::1", ":0": "127.0.0.1"} {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%s: %v", listen, err)
			}
		}
		listener, err := net.ListenPacket("udp", listen)
		check(err)
		defer listener.Close()
		server := WrapUDP(listener.(*net.UDPConn))
		to := netip.AddrPortFrom(netip.MustParseAddr(dial), listener.LocalAddr().(*net.UDPAddr).AddrPort().Port())
		client, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
		check(err)
		defer client.Close()
		check(client.SetDeadline(time.Now().Add(30 * time.Second)))
		_, err = client.Write([]byte("hello"))
		check(err)

		buffer := make([]byte, 16)
		n, _, _, from, err := server.ReadMsgUDPAddrPort(buffer, nil)
		check(err)
		_, _, err = server.WriteMsgUDPAddrPort(append(buffer[:n], '!'), nil, netip.AddrPortFrom(from.Addr().Unmap(), from.Port()))
		check(err)
		echo := make([]byte, 16)
		n, err = client.Read(echo)
		if check(err); string(echo[:n]) != "hello!" {
			t.Errorf("%s: got %q", listen, echo[:n])
		}
		check(listener.SetReadDeadline(time.Now().Add(time.Millisecond)))
		if _, _, _, _, err := server.ReadMsgUDPAddrPort(buffer, nil); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: past its deadline, a read gave %v", listen, err)
		}
	}
}
