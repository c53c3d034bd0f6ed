package postgres_test

import "testing"

func TestSetConfigIsJudgedByTheNameThatIsBound(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+`
allow "claims" {
  endpoints = [endpoint.db]
  verbs     = ["set"]
  targets   = ["request.*", "standard_conforming_strings*"]
}`)
	conn := s.connect("reader")
	for name, text := range map[string]string{
		"set": "select set_config($1, $2, false)", "padded": "select $1::bpchar, set_config($1, $2, false)",
	} {
		if _, err := conn.Prepare(t.Context(), name, text, nil); err != nil {
			t.Fatal(err)
		}
	}
	set := func(statement, name, value string) error {
		return conn.ExecPrepared(t.Context(), statement, [][]byte{[]byte(name), []byte(value)}, nil, nil).Read().Err
	}
	if err := set("set", "request.tenant", "ann"); err != nil {
		t.Fatal(err)
	}
	wantValue(t, conn, "show request.tenant", "ann")
	for name, value := range map[string]string{
		"work_mem": "1MB", "standard_conforming_strings": "off", "statement_timeout": "0", "default_transaction_read_only": "off",
	} {
		wantCode(t, set("set", name, value), "42501")
	}
	wantCode(t, set("padded", "standard_conforming_strings ", "off"), "42501")
	indirect := conn.ExecParams(t.Context(), "execute set('work_mem', '1MB')", [][]byte{[]byte("request.tenant")}, []uint32{25}, nil, nil)
	wantCode(t, indirect.Read().Err, "42501")

	if err := set("set", "search_path", "vault"); err != nil {
		t.Fatal(err)
	}
	wantCode(t, run(t.Context(), conn, "table notes"), "42501")
}
