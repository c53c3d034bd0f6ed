// Package scratchpg runs a throwaway PostgreSQL server for the demo, the tests
// and the benchmarks. It listens on loopback only and leaves nothing behind.
package scratchpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const startTimeout = 60 * time.Second

// Options adjust a server. The zero value is a fast, password-protected one.
type Options struct {
	// Settings are server parameters, such as "ssl=on".
	Settings []string

	// Files are written into the data directory before the start, by name.
	// They may replace pg_hba.conf or supply server.crt and server.key.
	Files map[string][]byte
}

// A Server is a running PostgreSQL whose superuser is "postgres".
type Server struct {
	Port     int
	Dir      string // holds the Unix socket, the log and the data directory
	Password string // the superuser's

	process *exec.Cmd
	exited  chan struct{}
}

// Start creates a cluster in a temporary directory and waits until it is ready.
func Start(ctx context.Context, options Options) (*Server, error) {
	return start(ctx, func(s *Server) (*url.Userinfo, []string, error) {
		s.Password = rand.Text()
		command := []string{"postgres", "-D", s.dataDir(), "-p", strconv.Itoa(s.Port), "-k", s.Dir, "-h", "127.0.0.1", "-F"}
		for _, setting := range options.Settings {
			command = append(command, "-c", setting)
		}
		return url.UserPassword("postgres", s.Password), command, s.createCluster(ctx, options)
	})
}

// start runs the command that prepare returns, until it accepts the login.
func start(ctx context.Context, prepare func(*Server) (login *url.Userinfo, command []string, err error)) (_ *Server, err error) {
	s := &Server{exited: make(chan struct{})}
	if s.Dir, err = MakeDir("wirelatch-pg-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Stop())
		}
	}()
	if s.Port, err = FreePort(); err != nil {
		return nil, err
	}
	login, command, err := prepare(s)
	if err != nil {
		return nil, err
	}
	if err := s.launch(ctx, command); err != nil {
		return nil, err
	}
	password, _ := login.Password()
	return s, s.awaitReady(ctx, s.URL(login.Username(), password, "postgres"))
}

func (s *Server) dataDir() string { return filepath.Join(s.Dir, "data") }

// LogFile is where the server writes its log.
func (s *Server) LogFile() string { return filepath.Join(s.Dir, "postgres.log") }

func (s *Server) createCluster(ctx context.Context, options Options) error {
	passwordFile := filepath.Join(s.Dir, "password")
	if err := WriteFile(passwordFile, []byte(s.Password)); err != nil {
		return err
	}
	initdb, err := Command(ctx, "initdb", "--pgdata", s.dataDir(), "--username", "postgres",
		"--pwfile", passwordFile, "--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	for name, content := range options.Files {
		if err := WriteFile(filepath.Join(s.dataDir(), name), content); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) launch(ctx context.Context, command []string) error {
	process, err := Command(context.WithoutCancel(ctx), command[0], command[1:]...)
	if err != nil {
		return err
	}
	log, err := os.Create(s.LogFile())
	if err != nil {
		return err
	}
	defer log.Close()
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", command[0], err)
	}
	s.process = process
	go func() {
		_ = process.Wait() // the log says why it ended
		close(s.exited)
	}()
	return nil
}

func (s *Server) awaitReady(ctx context.Context, connString string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := s.Exec(ctx, connString)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-s.exited:
		case <-ctx.Done():
		}
		log, _ := os.ReadFile(s.LogFile())
		return fmt.Errorf("the server did not start: %w\n%s", err, log)
	}
}

// Address is the server's host and port.
func (s *Server) Address() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.Port))
}

// URL is the connection string for a role and database.
func (s *Server) URL(user, password, database string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(user, password),
		Host: s.Address(), Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return u.String()
}

// Exec runs each script as one message on a new connection to connString.
func (*Server) Exec(ctx context.Context, connString string, scripts ...string) error {
	conn, err := pgconn.Connect(ctx, connString)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, script := range scripts {
		if _, err := conn.Exec(ctx, script).ReadAll(); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends the server at once and removes its files.
func (s *Server) Stop() error {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // fails only if it has already ended
		<-s.exited
	}
	return os.RemoveAll(s.Dir)
}
