package access

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/store"
)

func TestThereAre4096PeersAtMost(t *testing.T) {
	db, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4095)
		INSERT INTO peers (id, name, number, terms) SELECT i, i, 2 * i, '{}' FROM n`)
	if err != nil {
		t.Fatal(err)
	}
	s := Store{DB: db}
	if _, err := s.AddPeer(t.Context(), Peer{PublicKey: "last", PeerTerms: PeerTerms{Agent: "coder"}}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.AddPeer(t.Context(), Peer{PublicKey: "more", PeerTerms: PeerTerms{Agent: "coder"}}); err == nil || !strings.Contains(err.Error(), "4096 peers") {
		t.Errorf("got %v", err)
	}
}
