package testnet

import (
	"strconv"
	"strings"
	"sync/atomic"
)

// RaiseLoopback is [Prepare] for tests that need only 127.0.0.1.
func RaiseLoopback() error { return shell(`ip link set lo up`) }

var tables atomic.Int32

// DropPorts loses every TCP packet to or from the ports, until restore is called.
func DropPorts(ports []string) (restore func() error, _ error) {
	table := "drop" + strconv.Itoa(int(tables.Add(1)))
	err := shell(`nft add table inet "$1"
		nft add chain inet "$1" arriving '{ type filter hook input priority 0; }'
		for end in sport dport; do nft add rule inet "$1" arriving tcp "$end" "{ $2 }" drop; done`, table, strings.Join(ports, ", "))
	return func() error { return shell(`nft delete table inet "$1"`, table) }, err
}
