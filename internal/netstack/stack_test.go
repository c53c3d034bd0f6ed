package netstack

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	client "golang.zx2c4.com/wireguard/tun/netstack"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"pgregory.net/rapid"
)

const (
	patience = time.Minute
	testMTU  = 1200
)

// A machine is a second stack, in memory, that verifies checksums.
type machine struct {
	*client.Net
	stack   *Stack
	names   Names
	largest atomic.Int64
	lossy   atomic.Bool // each direction drops 3 packets in every 200
}

// newMachine echoes on port 7 of every address, sends a download on 19, and knows names under .test.
func newMachine(t *testing.T) *machine {
	m, out := new(machine), NewOutbox()
	device, network, err := client.CreateNetTUN([]netip.Addr{Machine(2), To6(Machine(2))}, []netip.Addr{Gateway()}, 1500)
	if err != nil {
		t.Fatal(err)
	}
	m.Net = network
	m.stack, err = New(Options{
		Out: out, MTU: testMTU,
		Resolve: func(name string) (netip.Addr, bool) { return m.names.Address(name), strings.HasSuffix(name, ".test") },
		Accept: func(_, to netip.AddrPort) func(net.Conn) {
			if to.Port() != 7 && to.Port() != 19 {
				return nil
			}
			return func(conn net.Conn) {
				defer conn.Close()
				if to.Port() == 19 {
					_, _ = conn.Write(download())
				} else {
					_, _ = io.Copy(conn, conn)
				}
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	pump := func(read func([][]byte, []int, int) (int, error), write func([]byte)) {
		buffers, sizes := [][]byte{make([]byte, 1500)}, []int{0}
		for count := 0; ; count++ {
			if _, err := read(buffers, sizes, 0); err != nil {
				return
			}
			if size := int64(sizes[0]); size > m.largest.Load() {
				m.largest.Store(size)
			}
			if !m.lossy.Load() || count%200 < 197 {
				write(buffers[0][:sizes[0]])
			}
		}
	}
	go pump(device.Read, m.stack.Deliver)
	go pump(out.Read, func(packet []byte) { _, _ = device.Write([][]byte{packet}, 0) })
	t.Cleanup(func() {
		m.stack.Close()
		out.Close()
	})
	return m
}

func (m *machine) dial(t *testing.T, network, address string) net.Conn {
	t.Helper()
	conn, err := m.Dial(network, address)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func (m *machine) awaitConnections(t *testing.T, want int32) {
	t.Helper()
	for end := time.Now().Add(patience); m.stack.connections.Load() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("%d connections are counted, want %d", m.stack.connections.Load(), want)
		}
	}
}

func TestTransfersArriveWholeInSmallPackets(t *testing.T) {
	m := newMachine(t)
	sent := make([]byte, 1<<20)
	rand.Read(sent)
	for _, network := range []string{"tcp4", "tcp6"} {
		conn := m.dial(t, network, "Echo.Test:7")
		go func() { _, _ = conn.Write(sent) }()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("over %s the echo differs, or failed: %v", network, err)
		}
		if name, _ := m.names.Name(conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()); name != "echo.test" {
			t.Errorf("%v stands for %q", conn.RemoteAddr(), name)
		}
		conn.Close()
	}
	if largest := m.largest.Load(); largest > testMTU || largest < testMTU-40 {
		t.Errorf("the largest packet had %d bytes, with an MTU of %d", largest, testMTU)
	}
	if m.awaitConnections(t, 0); m.stack.roomy.Load() != 0 {
		t.Errorf("%d large buffers are still taken", m.stack.roomy.Load())
	}
}

func TestLossesAreMadeGood(t *testing.T) {
	m := newMachine(t)
	m.lossy.Store(true)
	if got, err := io.ReadAll(m.dial(t, "tcp", "198.18.0.1:19")); err != nil || !bytes.Equal(got, download()) {
		t.Fatalf("%d bytes arrived, or they differ: %v", len(got), err)
	}
}

func download() []byte { return bytes.Repeat([]byte("thirteen byte"), 100_000) }

func TestTheRestIsRefused(t *testing.T) {
	m := newMachine(t)
	if _, err := m.LookupHost("other.example"); err == nil || !strings.Contains(err.Error(), "no such host") {
		t.Errorf("an unknown name: %v", err)
	}
	for _, family := range []string{"4", "6"} {
		if _, err := m.Dial("tcp"+family, "echo.test:8"); err == nil || !strings.Contains(err.Error(), "refused") {
			t.Errorf("TCP over IPv%s: %v", family, err)
		}
		conn := m.dial(t, "udp"+family, "echo.test:443")
		for end := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
			if _, err := conn.Write([]byte("hello")); err != nil && strings.Contains(err.Error(), "refused") {
				break
			} else if time.Now().After(end) {
				t.Fatalf("UDP over IPv%s: %v", family, err)
			}
		}
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	m := newMachine(t)
	var last net.Conn
	for range MaxConnections {
		last = m.dial(t, "tcp", "198.18.0.1:7")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, err := m.DialContext(ctx, "tcp", "198.18.0.1:7"); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Fatalf("one connection too many: %v", err)
	}
	last.Close()
	m.awaitConnections(t, MaxConnections-1)
	m.dial(t, "tcp", "198.18.0.1:7")
}

func TestHandshakesAreBounded(t *testing.T) {
	s, err := New(Options{Out: NewOutbox(), MTU: testMTU, Accept: func(_, _ netip.AddrPort) func(net.Conn) { return func(net.Conn) {} }})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for port := range uint16(2 * maxHandshakes) {
		syn := make(header.TCP, header.TCPMinimumSize)
		syn.Encode(&header.TCPFields{SrcPort: 1024 + port, DstPort: 7, DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagSyn})
		s.Deliver(packetOf(Gateway(), uint8(header.TCPProtocolNumber), syn))
	}
	if dropped := s.tcp.Stats().TCP.ForwardMaxInFlightDrop.Value(); dropped != maxHandshakes {
		t.Errorf("%d of %d unanswered handshakes were dropped, want half", dropped, 2*maxHandshakes)
	}
}

// packetOf is from the first machine.
func packetOf(to netip.Addr, protocol uint8, payload []byte) []byte {
	size := length16(len(payload))
	if to.Is6() {
		return slices.Concat([]byte{0x60, 0, 0, 0, byte(size >> 8), byte(size & 0xff), protocol, hopLimit}, To6(Machine(2)).AsSlice(), to.AsSlice(), payload)
	}
	ip := header.IPv4(slices.Concat([]byte{0x45, 0, 0, 0, 0, 0, 0, 0, hopLimit, protocol, 0, 0}, Machine(2).AsSlice(), to.AsSlice(), payload))
	ip.SetTotalLength(size + header.IPv4MinimumSize)
	ip.SetChecksum(^ip.CalculateChecksum())
	return ip
}

func TestRepliesGoOnlyToTheSender(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		out := NewOutbox()
		s, err := New(Options{
			Out: out, MTU: testMTU, Accept: func(_, _ netip.AddrPort) func(net.Conn) { return nil },
			Resolve: func(string) (netip.Addr, bool) { return Gateway(), true },
		})
		if err != nil {
			t.Fatal(err)
		}
		for range 10 {
			to := rapid.SampledFrom([]netip.Addr{Gateway(), To6(Gateway()), Machine(3), To6(Machine(3))}).Draw(t, "to")
			start := rapid.SampledFrom([]string{"", "\x08\x00", "\x80\x00", "\x10\x00\x00\x35"}).Draw(t, "start")
			raw := packetOf(to, rapid.SampledFrom([]uint8{0, 1, 6, 17, 44, 58}).Draw(t, "protocol"), append([]byte(start), rapid.SliceOfN(rapid.Byte(), 0, 80).Draw(t, "payload")...))
			s.Deliver(raw[:len(raw)-rapid.SampledFrom([]int{0, 0, 0, 1, 20}).Draw(t, "cut")])
		}
		s.Close()
		out.Close()
		for buffers, sizes := [][]byte{make([]byte, 1280)}, []int{0}; ; {
			if _, err := out.Read(buffers, sizes, 0); errors.Is(err, os.ErrClosed) {
				return
			}
			if p, ok := parse(buffers[0][:sizes[0]]); !ok || To4(p.to) != Machine(2) {
				t.Fatalf("sent %x", buffers[0][:sizes[0]])
			}
		}
	})
}

func TestNamesAreBoundedAndRepeatable(t *testing.T) {
	var names, restarted Names
	kept := names.Address("kept.test")
	for i := range 3 * maxNames {
		name := fmt.Sprintf("%d.test", i)
		if back, _ := names.Name(To6(names.Address(name))); back != name {
			t.Fatalf("the address of %s stands for %q", name, back)
		}
		if name, _ := names.Name(kept); name != "kept.test" {
			t.Fatalf("a name in use became %q", name)
		}
	}
	if len(names.addresses) != maxNames || restarted.Address("kept.test") != kept {
		t.Errorf("%d names are kept, and %v became %v", len(names.addresses), kept, restarted.Address("kept.test"))
	}
}
