package fuzz

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/wirelatch/wirelatch/internal/netstack"
)

// ipPacket goes from a machine to the gateway.
func ipPacket(version6 bool, protocol uint8, payload []byte) []byte {
	from, to, size := netstack.Machine(1), netstack.Gateway(), uint16(len(payload)&0x7fff)
	if version6 {
		ip := make(header.IPv6, header.IPv6MinimumSize)
		ip.Encode(&header.IPv6Fields{
			PayloadLength: size, TransportProtocol: tcpip.TransportProtocolNumber(protocol), HopLimit: 1,
			SrcAddr: tcpip.AddrFrom16(netstack.To6(from).As16()), DstAddr: tcpip.AddrFrom16(netstack.To6(to).As16()),
		})
		return append(ip, payload...)
	}
	ip := make(header.IPv4, header.IPv4MinimumSize)
	ip.Encode(&header.IPv4Fields{TotalLength: header.IPv4MinimumSize + size, Protocol: protocol, TTL: 1, SrcAddr: tcpip.AddrFrom4(from.As4()), DstAddr: tcpip.AddrFrom4(to.As4())})
	return append(ip, payload...)
}

// A packet gets at most one answer, which is well formed and goes back to its
// sender. DNS gives an address only for the name that has one.
func FuzzPacketsAndDNS(f *testing.F) {
	const udpToDNS, question = "\x30\x39\x00\x35\x00\x00\x00\x00", "\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	for _, version6 := range []bool{false, true} {
		f.Add(ipPacket(version6, 17, []byte(udpToDNS+question+"\x02dB\x04test\x00\x00\x01\x00\x01")))
		f.Add(ipPacket(version6, 17, []byte(udpToDNS+question+"\x01x\xc0\x0c\x00\x1c\x00\x01")))
		f.Add(ipPacket(version6, 17, []byte(udpToDNS+question+"\x05other\x00\x00\x01\x00\x01")))
		f.Add(ipPacket(version6, map[bool]uint8{false: 1, true: 58}[version6], []byte{map[bool]byte{false: 8, true: 128}[version6], 0, 0, 0, 0, 1, 0, 1, 'x'}))
		f.Add(ipPacket(version6, 6, []byte("\x30\x39\x00\x50\x00\x00\x00\x01\x00\x00\x00\x00\x70\x02\xff\xff\x00\x00\x00\x00\x01\x01\x02\x04\x00\x01\x00\x00")))
		f.Add(ipPacket(version6, 47, nil))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		out := netstack.NewOutbox()
		stack, err := netstack.New(netstack.Options{
			Out: out, MTU: 1280, Accept: func(_, _ netip.AddrPort) func(net.Conn) { return nil },
			Resolve: func(name string) (netip.Addr, bool) { return netstack.Gateway(), name == "db.test" },
		})
		must(t, err)
		stack.Deliver(slices.Clone(packet))
		stack.Close()
		must(t, out.Close())
		buffers, sizes := [][]byte{make([]byte, 1280), make([]byte, 1280)}, make([]int, 2)
		if n, _ := out.Read(buffers, sizes, 0); n > 1 {
			t.Errorf("there are %d answers", n)
		} else if n == 1 {
			checkAnswer(t, packet, buffers[0][:sizes[0]])
		}
	})
}

func networkHeader(packet []byte) header.Network {
	if ip := header.IPv4(packet); ip.IsValid(len(packet)) {
		return ip
	} else if ip := header.IPv6(packet); ip.IsValid(len(packet)) {
		return ip
	}
	return nil
}

func checkAnswer(t *testing.T, packet, answer []byte) {
	in, out := networkHeader(packet), networkHeader(answer)
	if in == nil || out == nil || out.DestinationAddress() != in.SourceAddress() || out.SourceAddress() != in.DestinationAddress() {
		t.Fatalf("%x is answered with %x", packet, answer)
	}
	payload, protocol := out.Payload(), out.TransportProtocol()
	var pseudo uint16
	if protocol != header.ICMPv4ProtocolNumber {
		pseudo = header.PseudoHeaderChecksum(protocol, out.SourceAddress(), out.DestinationAddress(), uint16(len(payload)&0xffff))
	}
	if checksum.Checksum(payload, pseudo) != 0xffff {
		t.Errorf("the answer %x has a wrong checksum", answer)
	}
	if protocol != header.UDPProtocolNumber {
		return
	}
	var reply dnsmessage.Message
	must(t, reply.Unpack(payload[header.UDPMinimumSize:]))
	if !reply.Response || !bytes.HasPrefix(in.Payload()[header.UDPMinimumSize:], payload[header.UDPMinimumSize:][:2]) {
		t.Errorf("%x is answered with %v", packet, &reply)
	}
	for _, record := range reply.Answers {
		if !strings.EqualFold(record.Header.Name.String(), "db.test.") {
			t.Errorf("%s has an address", record.Header.Name)
		}
	}
}
