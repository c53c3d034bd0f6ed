package wireguard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/netstack"
)

func TestJoinCodes(t *testing.T) {
	client := Client{Key: NewPrivateKey(), Address: netstack.Machine(3), Gateway: NewPrivateKey().Public(), Endpoint: "[2001:db8::1]:51820"}
	code := client.Code()
	for _, saved := range []string{code, "\ufeff" + code + "\r\n", code[:40] + "\n  " + code[40:]} {
		if parsed, err := ParseCode(saved); err != nil || parsed.Config() != client.Config() {
			t.Errorf("%q was read differently: %v", saved, err)
		}
	}
	twoLines := client
	twoLines.Endpoint += "\nMTU = 1"
	for _, broken := range []string{"", code[1:], code[:len(code)-4], code[:20] + "AAAAAAAA" + code[28:], twoLines.Code()} {
		if _, err := ParseCode(broken); err == nil {
			t.Errorf("%q was accepted", broken)
		}
	}
}

func TestPrivateKeysDoNotPrint(t *testing.T) {
	key := PrivateKeyOf([32]byte{200, 201, 202})
	if text := fmt.Sprintf("%v %+v", key, Client{Key: key}); strings.Contains(text, "200 201") {
		t.Errorf("printed %s", text)
	}
}

func TestDroppedPacketsLeaveTheBacklog(t *testing.T) {
	b := newBacklog()
	for range 3 * maxBacklog / batchSize {
		b.wait()
		b.enter(batchSize)
		if b.packets.Load() > maxBacklog {
			t.Fatalf("%d packets are inside", b.packets.Load())
		}
	}
}
