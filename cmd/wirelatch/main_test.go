package main

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wirelatch/wirelatch/internal/gatewaytest"
	"github.com/wirelatch/wirelatch/internal/scratchpg"
	"github.com/wirelatch/wirelatch/internal/testprograms"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"wirelatch": main, "pgx": queryWithPgx})
}

// "pgx URL QUERY" prints one value. Without a URL it goes by the PG variables.
func queryWithPgx() {
	ctx := context.Background()
	var value string
	conn, err := pgx.Connect(ctx, os.Args[1])
	if err == nil {
		err = conn.QueryRow(ctx, os.Args[2]).Scan(&value)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(value)
}

func TestScripts(t *testing.T) {
	psql, err := scratchpg.Program("psql")
	if err != nil {
		t.Fatal(err)
	}
	var node, modules string // the scripts run even if this is left out
	t.Run("node", func(t *testing.T) {
		node, modules = testprograms.Path(t, "clients", "node"), testprograms.NodeModules(t)
	})
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Condition:           func(name string) (bool, error) { return name == "node" && node != "", nil },
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", env.Getenv("PATH")+":"+filepath.Dir(psql))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("NODE", node)
			env.Setenv("NODE_PATH", modules)
			env.Setenv("PGCONNECT_TIMEOUT", "30")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv(scratchpg.BinVariable, os.Getenv(scratchpg.BinVariable))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"postgres": startPostgres,
			"api":      startAPI,
			"ports":    choosePorts,
			"await":    await,
			"exits":    exits,
			"expand":   expand,
		},
	})
}

// "postgres SCRIPT" starts a server with the database shop, and sets $REAL_URL.
func startPostgres(ts *testscript.TestScript, _ bool, args []string) {
	const password = "real/db@pass word" //nolint:gosec // for a throwaway server
	ctx := context.Background()
	server, err := scratchpg.Start(ctx, scratchpg.Options{})
	ts.Check(err)
	ts.Defer(func() { ts.Check(server.Stop()) })
	ts.Check(server.Exec(ctx, server.URL("postgres", server.Password, "postgres"),
		"create role app login password '"+password+"'", "create database shop owner app"))
	ts.Setenv("REAL_URL", server.URL("app", password, "shop"))
	ts.Check(server.Exec(ctx, ts.Getenv("REAL_URL"), ts.ReadFile(args[0])))
}

// "api TOKEN CA_FILE" starts an HTTPS server that wants the token, and sets $API.
func startAPI(ts *testscript.TestScript, _ bool, args []string) {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "real token: %t, %d bytes\n", r.Header.Get("Authorization") == "Bearer "+args[0], len(body))
	}))
	ts.Defer(api.Close)
	ts.Setenv("API", api.Listener.Addr().String())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))
}

// "ports NAME..." sets each variable to a free port.
func choosePorts(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		port, err := scratchpg.FreePort()
		ts.Check(err)
		ts.Setenv(name, strconv.Itoa(port))
	}
}

// "await FILE PATTERN [NAME]" waits for a match, and sets NAME to its last group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(gatewaytest.Patience); ; time.Sleep(10 * time.Millisecond) {
		content, _ := os.ReadFile(ts.MkAbs(args[0])) // it may not be there yet
		if match := pattern.FindStringSubmatch(string(content)); match != nil {
			for _, name := range args[2:] {
				ts.Setenv(name, match[len(match)-1])
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched; it has:\n%s", args[0], content)
		}
	}
}

// "exits STATUS PROGRAM ARG..." is exec, for an exact exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); fmt.Sprint(err) != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// "expand FILE" replaces the script's variables in a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}
