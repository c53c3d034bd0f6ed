package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// benchCommands times commands from their start to their exit, in a repository.
// Each has little to do, and between them they do all that a start can:
// load the policy, parse SQL, open the state, and call the gateway as an operator or an agent.
func benchCommands(ctx context.Context, b *bench) error {
	root, err := b.tempDir(map[string]string{"main.go": "package main\n"})
	if err != nil {
		return err
	}
	db, err := b.startDatabase(ctx)
	if err != nil {
		return err
	}
	g, err := b.startGateway(ctx, fmt.Sprintf(postgresPolicy, db.Address())+fmt.Sprintf(filesPolicy, root),
		map[string]string{"password": benchPassword, "token": benchToken})
	if err != nil {
		return err
	}
	home, err := b.tempDir(nil)
	if err != nil {
		return err
	}
	project, large := filepath.Join(home, "project"), filepath.Join(home, "large")
	err = errors.Join(writeFiles(large, emptyFiles(50_000, 10_000)),
		runProgram(ctx, nil, home, "git", "init", project), runProgram(ctx, nil, home, "git", "init", large))
	if err != nil {
		return err
	}
	in := func(dir string, environ []string, args ...string) step {
		return func(ctx context.Context) error {
			return runProgram(ctx, append(environ, "HOME="+home, "WIRELATCH_CONFIG="+g.config), dir, b.binary, args...)
		}
	}
	command := func(environ []string, args ...string) task {
		return task{"wirelatch " + strings.Join(args, " "), in(project, environ, args...)}
	}
	return b.latencies(ctx,
		command(nil, "version"),
		command(nil, "policy", "check"),
		command(nil, "policy", "explain", "--endpoint", "db", "SELECT * FROM orders"),
		command(nil, "status"),
		command(nil, "token", "list"),
		command(nil, "audit", "tail"),
		command(g.environ(), "file", "cat", "work/main.go"),
		command(nil, "env", "bench"),
		command(nil, "run", "bench", "--unconfined", "--", "true"),
		command(nil, "run", "bench", "--", "true"),
		task{"the same, among 10,000 folders", in(large, nil, "run", "bench", "--", "true")},
	)
}
