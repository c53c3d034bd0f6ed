package limits_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/agentapi"
	"github.com/wirelatch/wirelatch/internal/fit"
)

// refusingCap is how many MiB the gateway may take to refuse all of these, one by one.
const refusingCap = 320

// A limit's try sends something of size n. It is served at within, unless that is
// zero, and refused at past.
type limit struct {
	name         string
	within, past int
	refusal      string
	try          func(n int) string
}

var repeat = strings.Repeat

func nested(open, core, shut string, n int) string { return repeat(open, n) + core + repeat(shut, n) }

func TestInputPastALimitIsRefused(t *testing.T) {
	r := start(t, fit.Descriptors(), "")
	for _, limits := range [][]limit{postgresLimits(r.hog), httpLimits(r.hog), kubernetesLimits(r.hog), fileLimits(r.hog)} {
		for _, l := range limits {
			if l.within != 0 {
				if got := l.try(l.within); got != "done" && !strings.HasPrefix(got, "200 OK") {
					t.Errorf("%s, at %d: %.400s", l.name, l.within, got)
				}
			}
			if got := l.try(l.past); !strings.Contains(got, l.refusal) {
				t.Errorf("%s, at %d: want %q in: %.400s", l.name, l.past, l.refusal, got)
			}
		}
		r.hog.works()
	}
	r.wantPeakBelow(refusingCap)
}

func postgresLimits(a *agent) []limit {
	const tooDeep = "nested too deeply (SQLSTATE 54001)"
	return []limit{
		{"a startup message", 0, 10_001, "length of a startup packet", func(n int) string {
			l := a.dial(a.Postgres)
			a.Must(binary.Write(l, binary.BigEndian, uint32(n))) //nolint:gosec // the sizes are the test's own
			told, _ := io.ReadAll(l)
			return string(told)
		}},
		{"a statement's text", 0, 16*mib + 1, "16 MiB", func(n int) string { return a.query("select 1" + repeat(" ", n-8)) }},
		{"far more text", 0, 64 * mib, "16 MiB", func(n int) string { return a.query(repeat(" ", n)) }},
		{"tokens", 0, 1 << 20, "1048576 tokens (SQLSTATE 54000)", func(n int) string { return a.query("select a" + repeat(",a", n/2)) }},
		{"brackets", 1_990, 2_001, tooDeep, func(n int) string { return a.query("select " + nested("(", "1", ")", n)) }},
		{"a tree's depth", 2_000, 10_001, tooDeep, func(n int) string { return a.query("select 1" + repeat("+1", n)) }},
		{"tokens with no comma", 0, 200_001, tooDeep, func(n int) string { return a.query("select true" + repeat(" or true", n/2)) }},
		{"held parameters", 0, 32*mib + 1, "over the 32 MiB", func(n int) string {
			return a.inSession(func(conn *pgconn.PgConn) error {
				return conn.ExecParams(a.Context(), "update orders set note = $1", [][]byte{[]byte(repeat("x", n))}, nil, nil, nil).Read().Err
			})
		}},
		{"prepared statements, with those in flight", 0, 25_000, "at most 20000 prepared statements", func(n int) string {
			return a.inSession(func(conn *pgconn.PgConn) error {
				pipeline := conn.StartPipeline(a.Context())
				for i := range n {
					pipeline.SendPrepare(fmt.Sprint("s", i), "", nil)
				}
				a.Must(pipeline.Sync())
				for range n {
					if _, err := pipeline.GetResults(); err != nil {
						return err
					}
				}
				return pipeline.Close()
			})
		}},
		{"portals", 0, 1_001, "at most 1000 portals", func(n int) string {
			return a.inSession(func(conn *pgconn.PgConn) error { return bindPortals(a, conn, n) })
		}},
	}
}

func bindPortals(a *agent, conn *pgconn.PgConn, count int) error {
	conn.Frontend().SendParse(&pgproto3.Parse{Name: "s", Query: "select 1"})
	for i := range count {
		conn.Frontend().SendBind(&pgproto3.Bind{DestinationPortal: fmt.Sprint("p", i), PreparedStatement: "s"})
	}
	return conn.ExecPrepared(a.Context(), "s", nil, nil, nil).Read().Err
}

func httpLimits(a *agent) []limit {
	post := func(path, body string) string { return a.send("POST", a.api+path, body) }
	graphql := func(document string) string { return post("/graphql", `{"query": "`+document+`"}`) }
	batch := func(path, item string, n int) string { return post(path, "["+repeat(item+",", n-1)+item+"]") }
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "%s"}}`
	return []limit{
		{"headers", 127 * kib, 140 * kib, "431", func(n int) string { return a.send("GET", a.api, "", "X-Padding", repeat("x", n)) }},
		{"a path's bytes", 16 * kib, 16*kib + 1, "longer than 16 KiB", func(n int) string { return a.send("GET", a.api+"/"+repeat("x", n-1), "") }},
		{"a path's segments", 256, 257, "256 segments", func(n int) string { return a.send("GET", a.api+repeat("/x", n), "") }},
		{"a body that a rule reads", 0, 32*mib + 1, "larger than 32 MiB", func(n int) string { return post("/orders", repeat(" ", n)) }},
		{"a held body", 0, 32*mib + 1, "larger than 32 MiB", func(n int) string { return a.send("PUT", a.api+"/orders", repeat(" ", n)) }},
		{"JSON values", 199_990, 200_001, "200000 values", func(n int) string { return post("/orders", `{"total": 1, "a": [0`+repeat(",0", n)+"]}") }},
		{"JSON levels", 198, 201, "200 levels", func(n int) string { return post("/orders", `{"total": 1, "a": `+nested("[", "0", "]", n)+"}") }},
		{"JSON that only nests", 0, 8 * mib, "200 levels", func(n int) string { return post("/orders", repeat("[", n)) }},
		{"GraphQL tokens", 19_990, 20_001, "20000", func(n int) string { return graphql("{a{" + repeat("b ", n) + "}}") }},
		{"GraphQL that only nests", 0, mib, "nesting depth of 1000", func(n int) string { return graphql(repeat("{a", n)) }},
		{"GraphQL root fields", 2_000, 2_001, "2000 root fields", func(n int) string { return graphql("{" + repeat("a ", n) + "}") }},
		{"a GraphQL name", 512, 513, "512 bytes", func(n int) string { return graphql("{" + repeat("a", n) + "}") }},
		{"a GraphQL batch", 100, 101, "100 parts", func(n int) string { return batch("/graphql", `{"query": "{a}"}`, n) }},
		{"an MCP batch", 100, 101, "100 parts", func(n int) string { return batch("/mcp", fmt.Sprintf(call, "a"), n) }},
		{"an MCP tool's name", 512, 513, "512 bytes", func(n int) string { return post("/mcp", fmt.Sprintf(call, repeat("a", n))) }},
		{"a push", 10_000, 10_001, "10000 refs", func(n int) string {
			var commands strings.Builder
			for i := range n {
				command := fmt.Sprintf("%040d %040d refs/heads/b%d\n", 0, 1, i)
				fmt.Fprintf(&commands, "%04x%s", len(command)+4, command)
			}
			return a.send("POST", a.api+"/acme/shop.git/git-receive-pack", commands.String()+"0000", "Content-Type", "application/x-git-receive-pack-request")
		}},
	}
}

func kubernetesLimits(a *agent) []limit {
	const pods, pod = cluster + "/api/v1/namespaces/dev/pods", `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "a": %s}`
	field := func(tag byte, content string) string {
		return string(binary.AppendUvarint([]byte{tag<<3 | 2}, uint64(len(content)))) + content
	}
	return []limit{
		{"an object", 3 * mib, 3*mib + 1, "3 MiB", func(n int) string {
			object := fmt.Sprintf(pod, "0")
			return a.send("POST", pods, object+repeat(" ", n-len(object)))
		}},
		{"an object that only nests", 0, mib, "not valid JSON", func(n int) string { return a.send("POST", pods, fmt.Sprintf(pod, nested("[", "", "]", n))) }},
		{"YAML that only nests", 0, mib, "not valid YAML", func(n int) string {
			return a.send("POST", pods, "a: "+repeat("[", n), "Content-Type", "application/yaml")
		}},
		{"YAML aliases", 0, 30, "alias", func(n int) string {
			text := "a0: &a0 [x, x]\n"
			for i := range n {
				text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
			}
			return a.send("POST", pods, text, "Content-Type", "application/yaml")
		}},
		{"protobuf parts", 1_000, 50_001, "50000 parts", func(n int) string {
			object := field(1, field(1, "web")) + field(2, repeat(field(2, ""), n))
			return a.send("POST", pods, "k8s\x00"+field(1, field(1, "v1")+field(2, "Pod"))+field(2, object), "Content-Type", "application/vnd.kubernetes.protobuf")
		}},
	}
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func fileLimits(a *agent) []limit {
	touch := func(path string) string { return a.write("work"+path, strings.NewReader("")) }
	git := func(args ...string) string {
		_, err := a.files().Git(a.Context(), agentapi.GitCall{Repository: "work", Args: append([]string{"log"}, args...)})
		return outcome(err)
	}
	return []limit{
		{"a write of no stated length", 0, 100*mib + 1, "100 MiB", func(n int) string { return a.write("work/big", io.LimitReader(spaces{}, int64(n))) }},
		{"a held write", 0, 32*mib + 1, "at most 32 MiB", func(n int) string { return a.write("work/release/big", io.LimitReader(spaces{}, int64(n))) }},
		{"a name", 255, 256, "255 bytes", func(n int) string { return touch("/" + repeat("n", n)) }},
		{"a path's names", 128, 129, "128 names", func(n int) string { return touch(repeat("/d", n)) }},
		{"a path's bytes", 0, 4_097, "4096 bytes", func(n int) string { return touch(repeat("/"+repeat("d", 255), 16) + "/" + repeat("f", n-4096)) }},
		{"a glob", 60, 61, "60 names", func(n int) string {
			_, err := a.files().GlobFiles(a.Context(), agentapi.FileGlob{Pattern: "work" + repeat("/*", n)})
			return outcome(err)
		}},
		{"git's arguments", 0, 4_097, "4096 arguments", func(n int) string { return git(strings.Fields(repeat("a ", n-1))...) }},
		{"their bytes", 0, 120*kib + 1, "120 KiB", func(n int) string { return git(repeat("a", n)) }},
		{"a call", 0, 32*mib + 1, "32 MiB", func(n int) string { return git(repeat("a", n)) }},
	}
}
