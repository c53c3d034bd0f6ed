package netstack

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"
)

const (
	hopLimit = 64

	// quoted is how much of a refused packet goes back with the refusal.
	quoted = 128

	// minSegment keeps a machine from making every few bytes cost a packet.
	minSegment = 536

	fragment = tcpip.TransportProtocolNumber(header.IPv6FragmentHeader)
)

// A packet is an IP packet whose header has been read.
type packet struct {
	from, to       netip.Addr
	protocol       tcpip.TransportProtocolNumber
	whole, payload []byte
}

// Source is the address that an IP packet comes from, or the zero address.
func Source(raw []byte) netip.Addr {
	p, _ := parse(raw)
	return p.from
}

func parse(raw []byte) (p packet, ok bool) {
	if ip := header.IPv4(raw); ip.IsValid(len(raw)) {
		p = packet{addressOf(ip.SourceAddress()), addressOf(ip.DestinationAddress()), ip.TransportProtocol(), raw[:ip.TotalLength()], ip.Payload()}
		if ip.More() || ip.FragmentOffset() != 0 {
			p.protocol = fragment
		}
		return p, true
	}
	if ip := header.IPv6(raw); ip.IsValid(len(raw)) {
		size := header.IPv6MinimumSize + int(ip.PayloadLength())
		p = packet{addressOf(ip.SourceAddress()), addressOf(ip.DestinationAddress()), ip.TransportProtocol(), raw[:size], raw[header.IPv6MinimumSize:size]}
		return p, !p.from.Is4In6() && !p.to.Is4In6()
	}
	return p, false
}

func addressOf(address tcpip.Address) netip.Addr {
	converted, _ := netip.AddrFromSlice(address.AsSlice())
	return converted
}

func (p packet) network() tcpip.NetworkProtocolNumber {
	if p.to.Is4() {
		return header.IPv4ProtocolNumber
	}
	return header.IPv6ProtocolNumber
}

func (p packet) icmp() tcpip.TransportProtocolNumber {
	if p.to.Is4() {
		return header.ICMPv4ProtocolNumber
	}
	return header.ICMPv6ProtocolNumber
}

func (s *Stack) deliverUDP(p packet) {
	if len(p.payload) < header.UDPMinimumSize {
		return
	}
	udp := header.UDP(p.payload)
	if udp.DestinationPort() != dnsPort {
		s.refuse(p, "udp", udp.DestinationPort())
	} else if answer := s.answer(udp.Payload()); answer != nil {
		reply := append(make(header.UDP, header.UDPMinimumSize), answer...)
		reply.Encode(&header.UDPFields{SrcPort: dnsPort, DstPort: udp.SourcePort(), Length: length16(len(reply))})
		s.reply(p, header.UDPProtocolNumber, reply, 6)
	}
}

// deliverICMP answers a ping to the gateway's own address, and refuses any other.
func (s *Stack) deliverICMP(p packet) {
	ping, pong := byte(header.ICMPv4Echo), byte(header.ICMPv4EchoReply)
	if p.to.Is6() {
		ping, pong = byte(header.ICMPv6EchoRequest), byte(header.ICMPv6EchoReply)
	}
	switch {
	case len(p.payload) < header.ICMPv4MinimumSize || p.payload[0] != ping: // an error must not get one back
	case To4(p.to) != Gateway() || len(p.whole) > header.IPv6MinimumMTU:
		s.refuse(p, "icmp", 0)
	default:
		s.reply(p, p.icmp(), slices.Concat([]byte{pong, 0, 0, 0}, p.payload[4:]), 2)
	}
}

// refuse says "port unreachable", the one error that every client acts on at once.
func (s *Stack) refuse(p packet, protocol string, port uint16) {
	message := make([]byte, header.ICMPv4MinimumSize)
	if message[0], message[1] = byte(header.ICMPv4DstUnreachable), byte(header.ICMPv4PortUnreachable); p.to.Is6() {
		message[0], message[1] = byte(header.ICMPv6DstUnreachable), byte(header.ICMPv6PortUnreachable)
	}
	s.options.Refused(protocol, netip.AddrPortFrom(p.to, port))
	s.reply(p, p.icmp(), append(message, p.whole[:min(len(p.whole), quoted)]...), 2)
}

// reply sends payload back to p's sender, with its checksum put in at sumAt.
func (s *Stack) reply(p packet, protocol tcpip.TransportProtocolNumber, payload []byte, sumAt int) {
	from, to := tcpip.AddrFromSlice(p.to.AsSlice()), tcpip.AddrFromSlice(p.from.AsSlice())
	var sum uint16
	if protocol != header.ICMPv4ProtocolNumber {
		sum = header.PseudoHeaderChecksum(protocol, from, to, length16(len(payload)))
	}
	if sum = ^checksum.Checksum(payload, sum); sum == 0 && protocol == header.UDPProtocolNumber {
		sum = 0xffff // zero would mean that there is none
	}
	binary.BigEndian.PutUint16(payload[sumAt:], sum)
	var whole []byte
	if p.to.Is4() {
		whole = append(make([]byte, header.IPv4MinimumSize), payload...)
		ip := header.IPv4(whole)
		ip.Encode(&header.IPv4Fields{TotalLength: length16(len(whole)), TTL: hopLimit, Protocol: uint8(protocol & 0xff), SrcAddr: from, DstAddr: to})
		ip.SetChecksum(^ip.CalculateChecksum())
	} else {
		whole = append(make([]byte, header.IPv6MinimumSize), payload...)
		header.IPv6(whole).Encode(&header.IPv6Fields{PayloadLength: length16(len(payload)), HopLimit: hopLimit, TransportProtocol: protocol, SrcAddr: from, DstAddr: to})
	}
	s.options.Out.put(outgoing{whole: whole})
}

// limitSegments changes the segment size that a SYN offers to at most limit.
func limitSegments(segment header.TCP, limit uint16) {
	if len(segment) < header.TCPMinimumSize || !segment.Flags().Contains(header.TCPFlagSyn) {
		return
	}
	for at, end := header.TCPMinimumSize, min(int(segment.DataOffset()), len(segment)); at+header.TCPOptionMSSLength <= end; {
		switch segment[at] {
		case header.TCPOptionEOL:
			return
		case header.TCPOptionNOP:
			at++
			continue
		case header.TCPOptionMSS:
			size := segment[at+2:]
			binary.BigEndian.PutUint16(size, max(minSegment, min(limit, binary.BigEndian.Uint16(size))))
		}
		at += max(int(segment[at+1]), 2)
	}
}

// length16 is for the length of something that is inside one packet.
func length16(n int) uint16 { return uint16(n & 0xffff) }
