//go:build !linux

package wireguard

import "net"

func offload(*net.UDPConn) (trains bool) { return false }

func readControl([]byte) (source []byte, size int) { return nil, 0 }

func withSegmentSize(control []byte, _ int) []byte { return control }
