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

func TestRecordedParametersAreBounded(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	conn := s.connect("coder")
	const framing = 12 // the rest of a Bind with one parameter
	for _, tt := range []struct {
		size int
		want string
	}{
		{1 << 10, "'" + strings.Repeat("x", 1<<10) + "'"},
		{1<<10 + 1, "'" + strings.Repeat("x", 1<<10) + "'... (1025 bytes)"},
		{1<<20 - framing, fmt.Sprintf("'%s'... (%d bytes)", strings.Repeat("x", 1<<10), 1<<20-framing)},
		{1<<20 - framing + 1, "(1048577 bytes of parameters)"},
	} {
		result := conn.ExecParams(t.Context(), "select length($1::text)", [][]byte{[]byte(strings.Repeat("x", tt.size))}, nil, nil, nil).Read()
		if result.Err != nil || string(result.Rows[0][0]) != fmt.Sprint(tt.size) {
			t.Errorf("of %d bytes, the server got %s (%v)", tt.size, result.Rows, result.Err)
		}
		if !strings.Contains(s.AuditText(), fmt.Sprintf(`"params":[%q]`, tt.want)) {
			t.Errorf("%d bytes are not on record as %.20s…%s", tt.size, tt.want, tt.want[len(tt.want)-20:])
		}
	}
}
