package faults_test

import (
	"fmt"
	"testing"
)

func TestReloadUnderLoad(t *testing.T) {
	t.Parallel()
	g := start(t, "")
	coder := g.agent("coder")
	session, client := coder.connect(), coder.http(2)
	_, err := session.Prepare(t.Context(), "read", "SELECT * FROM orders", nil)
	g.Must(err)
	read := func() string { return fmt.Sprint(session.ExecPrepared(t.Context(), "read", nil, nil, nil).Read().Err) }
	events := client.stream("/events?every=1h")
	waiting := g.later(func() string { return coder.ask("INSERT INTO scratch VALUES (''); UPDATE scratch SET line = ''") })
	load := coder.load()

	var more string
	for i := range 3 {
		more += fmt.Sprintf("agent \"new%d\" {}\n", i)
		g.reload(more)
		load.goesOn()
	}
	g.configure(more + "deny {")
	g.Soon("was not reloaded", g.Logs)
	load.goesOn()
	g.Has(read(), "<nil>")

	g.reload(more + `
deny "orders" {
  endpoints = [endpoint.db]
  targets   = ["public.orders"]
}
deny "events" {
  endpoints = [endpoint.api]
  targets   = ["/events"]
}`)
	g.Has(read(), `rule "orders"`)
	g.Has(client.call("GET", "/events", ""), "403")
	g.Has(g.end(events), "broken off")
	load.goesOn()
	g.approveAll(1)
	g.Has(waiting(), "UPDATE 1")
	if load.account(); load.complaints() != "" {
		t.Errorf("allowed writes failed:\n%s", load.complaints())
	}
}
