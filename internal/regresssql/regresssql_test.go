package regresssql_test

import (
	"slices"
	"testing"

	"github.com/wirelatch/wirelatch/internal/regresssql"
)

func TestSplit(t *testing.T) {
	const script = `-- a comment;
select ';', $$;$$;; select 2 \gset
\d it's a command
create rule r as on insert to t do (select 1; select 2);
create function f() returns int begin atomic select case when true then 1 end; end;
copy t from stdin; -- fails
begin;
copy t from stdin;
it's	data
\.
copy t to program 'true';
create subscription s connection '' publication p;
end`
	want := []regresssql.Statement{
		{Text: "select ';', $$;$$", Line: 2},
		{Text: "select 2", Line: 2},
		{Text: "create rule r as on insert to t do (select 1; select 2)", Line: 4},
		{Text: "create function f() returns int begin atomic select case when true then 1 end; end", Line: 5},
		{Text: "copy t from stdin", Line: 6, CopyIn: true},
		{Text: "begin", Line: 7},
		{Text: "copy t from stdin", Line: 8, CopyIn: true, Data: "it's\tdata\n"},
		{Text: "end", Line: 13},
	}
	if got := regresssql.Split(script); !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestReadNeedsScripts(t *testing.T) {
	if _, err := regresssql.Read(t.TempDir()); err == nil {
		t.Error("an empty folder was accepted")
	}
}
