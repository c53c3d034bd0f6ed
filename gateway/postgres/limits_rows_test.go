package postgres_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyEightWritesArePreviewed(t *testing.T) {
	t.Parallel()
	s := openStore(t, heldStoreRules(""))
	if got := s.previewOf(s.connect("coder"), strings.Repeat("delete from parts where id = 1;", 9)); !strings.Contains(got, "more than 8 writes") {
		t.Errorf("preview is\n%s", got)
	}
}

func TestCursorsUnderARowLimitAreBounded(t *testing.T) {
	t.Parallel()
	conn := openShopWith(t, "", `
agent "coder" {}
allow "read" {
  endpoints       = [endpoint.db]
  verbs           = ["select"]
  max_result_rows = 3
}`).connect("coder")
	mustRun(t, conn, "begin")
	for i := range 1000 {
		mustRun(t, conn, fmt.Sprintf("declare c%d cursor for table orders", i))
	}
	wantCode(t, run(t.Context(), conn, "declare more cursor for table orders"), "54000")
}
