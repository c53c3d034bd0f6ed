package web_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git's names for objects
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheCommandsOfAPushAreBounded(t *testing.T) {
	const command, option = "0000000000000000000000000000000000000000 1111111111111111111111111111111111111111 refs/heads/a\x00 push-options", 32 << 10
	push := func(size int) message { // before its last flush
		options := slices.Repeat([]string{strings.Repeat("o", option-4)}, 63)
		return postPush.with(packets(command) + packets(append(options, strings.Repeat("o", size-63*option-len(packets(command))-4))...))
	}
	checkEffects(t, []effectCase{{push(2 << 20), "push acme/shop/refs/heads/a"}, {push(2<<20 + 1), "!2 MiB of them"}})
}

// fastForward pushes a line of commits of one size.
func fastForward(count, size int) message {
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(count))) //nolint:gosec // a small number
	tip := ones
	for range count {
		commit := fmt.Appendf(nil, "tree %s\nparent %s\n\n", twos, tip)
		commit = append(commit, make([]byte, size-len(commit))...)
		tip = fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "commit %d\x00", size), commit...))) //nolint:gosec // as above
		pack.Write(binary.AppendUvarint([]byte{0x90 | byte(size&15)}, uint64(size>>4)))               //nolint:gosec // not negative
		packer, _ := zlib.NewWriterLevel(pack, zlib.BestSpeed)
		_, _ = packer.Write(commit) // to memory
		_ = packer.Close()
	}
	return postPush.with(packets(ones+" "+tip+" refs/heads/main") + pack.String())
}

func TestAFastForwardTooLargeToProveCountsAsForced(t *testing.T) {
	const push, forced = "push acme/shop/refs/heads/main", "push acme/shop/refs/heads/main, force-push acme/shop/refs/heads/main"
	checkEffects(t, []effectCase{
		{fastForward(1, 1<<20), push},
		{fastForward(1, 1<<20+1), forced},
		{fastForward(32, 1<<20-1<<10), push}, // each is counted with a little more than its text
		{fastForward(33, 1<<20-1<<10), forced},
	})
}
