package access

import (
	"errors"
	"testing"
	"time"

	"github.com/wirelatch/wirelatch/internal/store"
)

func TestAJoinCodeWorksOnceAndInTime(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	s := Store{DB: db}
	invite := func(code string, life time.Duration) Peer {
		peer, err := s.AddPeer(t.Context(), Peer{PeerTerms: PeerTerms{Agent: "coder", CodeKey: code, CodeExpires: time.Now().Add(life)}})
		if err != nil {
			t.Fatal(err)
		}
		return peer
	}
	first, second, late := invite("code1", time.Hour), invite("code2", time.Hour), invite("code3", -time.Second)
	for _, step := range []struct {
		peer Peer
		key  string
		want error
	}{
		{first, "key1", nil},
		{first, "key2", errCodeSpent},
		{late, "key3", errCodeSpent},
		{second, "key1", errKeyTaken},
		{second, "code1", errKeyTaken},
		{second, "key2", nil},
	} {
		if peer, err := s.JoinPeer(t.Context(), step.peer.ID, step.key); !errors.Is(err, step.want) || (err == nil && peer.State() != "active") {
			t.Errorf("joining %s with %s: %v, want %v", step.peer.CodeKey, step.key, err, step.want)
		}
	}
}
