package netstack

import (
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The made-up network is 198.18.0.0/15, which is set aside for tests and never
// routed. Its first half holds the gateway and machines, and its second names.
// Each address has an IPv6 twin: the same four bytes after prefix6.
const (
	prefix6 = "\xfd\x77\x6c\x61\x74\x63\x00\x00\x00\x00\x00\x00"

	machineHalf, nameHalf = 18, 19

	// FirstMachine and LastMachine bound the argument of [Machine].
	FirstMachine, LastMachine = 2, 0xfffe

	// maxNames is how many names a table remembers.
	maxNames = 4096
)

func inHalf(half byte, n uint16) netip.Addr {
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint16([]byte{198, half}, n)))
}

// Gateway is the address of the stack itself: 198.18.0.1.
func Gateway() netip.Addr { return inHalf(machineHalf, 1) }

// Machine is the address of the machine with that number.
func Machine(number uint16) netip.Addr { return inHalf(machineHalf, number) }

// IsMachine reports whether an address is one that a machine could have.
func IsMachine(address netip.Addr) bool {
	address = To4(address)
	return netip.PrefixFrom(Gateway(), 16).Contains(address) && address != Gateway()
}

// To6 returns the IPv6 twin of a made-up IPv4 address.
func To6(address netip.Addr) netip.Addr {
	return netip.AddrFrom16([16]byte(append([]byte(prefix6), address.AsSlice()...)))
}

// To4 undoes [To6], and returns any other address as it is.
func To4(address netip.Addr) netip.Addr {
	if all := address.As16(); string(all[:12]) == prefix6 && all[12] == 198 && all[13]&^1 == machineHalf {
		return netip.AddrFrom4([4]byte(all[12:]))
	}
	return address
}

// Names maps names to made-up addresses and back, and forgets the least used.
// An address comes from its name's hash, so it is the same after a restart
// unless two collide. The zero value is ready, and safe for concurrent use.
type Names struct {
	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     *simplelru.LRU[netip.Addr, string]
}

// Address returns the IPv4 address that stands for name.
func (n *Names) Address(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.names == nil {
		n.addresses = map[string]netip.Addr{}
		n.names, _ = simplelru.NewLRU(maxNames, func(_ netip.Addr, name string) { delete(n.addresses, name) }) // the size is valid
	}
	address, known := n.addresses[name]
	if !known {
		hash := sha256.Sum256([]byte(name))
		for number := binary.BigEndian.Uint16(hash[:]); !address.IsValid() || n.names.Contains(address); number++ {
			address = inHalf(nameHalf, number)
		}
		n.addresses[name] = address
	}
	n.names.Add(address, name)
	return address
}

// Name returns the name that an IPv4 or IPv6 address stands for, if any.
func (n *Names) Name(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.names == nil {
		return "", false
	}
	return n.names.Get(To4(address))
}
