package sql_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/pgtest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

var loggedStatement = regexp.MustCompile(`LOG:  statement: (.*(?:\n\t.*)*)`)

// What psql and pg_dump really send is read from the server's log. The schema
// is the one full of overloads, casts and domains.
func TestIntrospectionNeedsOnlyReads(t *testing.T) {
	db := pgtest.New(t)
	schema, _, _ := strings.Cut(read(t, "testdata/effects/calls.txt"), "\n----\n")
	if err := db.Exec(t.Context(), db.SuperuserURL(), schema, "create table keyed (id serial primary key, parent int references keyed)",
		"alter database "+db.Name+" set log_statement = 'all'"); err != nil {
		t.Fatal(err)
	}
	c := load(t, db)
	c.Scope = sql.NewScope(strict)
	logged := len(read(t, db.LogFile()))
	psql := []string{"-X"}
	for command := range strings.SplitSeq(`d,d+,d+ keyed,d+ calling,d keyed_pkey,d keyed_id_seq,dt+,di+,dv+,dm+,ds+,df+,sf f,sv calling,dn+,du+,l+,`+
		`dp,ddp,dx+,dT+,dD+,dC+,do+,da,dy,dP+,dRp+,des+,det+,dF,dO,dL,db+,dA,dX,dd,drds,dl,dconfig,conninfo`, ",") {
		psql = append(psql, "-c", `\`+command)
	}
	for program, args := range map[string][]string{"psql": psql, "pg_dump": nil} {
		command, err := scratchpg.Command(t.Context(), program, append(args, db.SuperuserURL())...)
		if err != nil {
			t.Fatal(err)
		}
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output[max(0, len(output)-500):])
		}
	}

	rules := compile(t, `allow "dump" {
		endpoints = [endpoint.db]
		verbs     = ["select", "lock"]
		targets   = ["public.*"]
	}`)
	prepared := map[string]*sql.Prepared{}
	c.Prepared = func(name string) *sql.Prepared { return prepared[name] }
	statements := loggedStatement.FindAllStringSubmatch(read(t, db.LogFile())[logged:], -1)
	for _, match := range statements {
		plan := parse(t, match[1]).Resolve(c)
		for _, step := range plan.Steps {
			prepared[step.Name] = step.Prepare
		}
		decision := rules.Decide(&policy.Action{Agent: "reader", Endpoint: "db", Effects: plan.Effects, Problem: plan.Problem})
		if decision.Verdict != policy.Allow || plan.Missing {
			t.Errorf("%s (missing: %v)\n%s", describe(plan), plan.Missing, match[1])
		}
	}
	if len(statements) < 150 {
		t.Errorf("only %d statements were logged", len(statements))
	}
}
