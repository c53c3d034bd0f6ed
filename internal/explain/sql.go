package explain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const (
	withoutCatalog = "This was judged without the live catalog: views, foreign keys, functions and the search path may add effects.\n" +
		"To see through them, save a snapshot with `wirelatch policy snapshot`."

	// MaxSnapshotBytes is the largest snapshot that is read.
	MaxSnapshotBytes = 128 << 20
)

// A database is what is known offline of an endpoint's.
type database struct {
	catalog          *sql.Catalog
	searchPath, user string
	snapshot         string // its file, if it has one
	err              error
}

// SnapshotPath is where an endpoint's snapshot is kept: beside its declaration.
func SnapshotPath(endpoint *config.Endpoint) string {
	return filepath.Join(filepath.Dir(endpoint.At.Filename), endpoint.Name+".catalog.jsonl")
}

// readSnapshot follows no link, which a pull request could aim at a secret.
func readSnapshot(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > MaxSnapshotBytes:
		return nil, fmt.Errorf("it is larger than %d MiB", MaxSnapshotBytes>>20)
	}
	return os.ReadFile(path)
}

func (r *Reader) open(endpoint *config.Endpoint) *database {
	path := SnapshotPath(endpoint)
	text, err := r.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &database{catalog: sql.Builtin(), searchPath: "public"}
	}
	var snapshot *catalog.Snapshot
	if err == nil {
		snapshot, err = catalog.DecodeSnapshot(text)
	}
	if err != nil {
		return &database{err: fmt.Errorf("%s: %w; save it again with `wirelatch policy snapshot`", path, err)}
	}
	return &database{catalog: catalog.New(snapshot.Entries), searchPath: snapshot.SearchPath, user: snapshot.User, snapshot: path}
}

// readSQL resolves the text as the first message of a session with the server's default settings.
func (r *Reader) readSQL(q config.Question) (*Reading, error) {
	endpoint, err := endpointFor(r.config, q, "SQL", func(e *config.Endpoint) bool { return e.Postgres != nil })
	if err != nil {
		return nil, err
	}
	if q.Headers != nil || q.Body != "" {
		return nil, errors.New("SQL has no headers or body")
	}
	if r.databases[endpoint.Name] == nil {
		r.databases[endpoint.Name] = r.open(endpoint)
	}
	db := r.databases[endpoint.Name]
	if db.err != nil {
		return nil, db.err
	}
	reading := &Reading{Snapshot: db.snapshot}
	if db.snapshot == "" {
		reading.Caveat = withoutCatalog
	}
	action := &reading.Action
	action.Endpoint = endpoint.Name
	script, err := r.parser.Parse(q.SQL)
	if err != nil {
		action.Problem, reading.unparsed = err, true
		return reading, nil
	}
	plan := script.Resolve(sql.Context{Catalog: db.catalog, Scope: sql.NewScope(sql.Settings{
		SearchPath: db.searchPath, User: db.user, ClientEncoding: "UTF8",
		ReadOnly: !r.config.MayWrite(q.Agent, endpoint.Name, q.Profiles), Limits: endpoint.Postgres.Limits,
	}), Columns: r.config.Columns(q.Agent, endpoint.Name), Text: q.SQL, Offline: db.snapshot == ""})
	action.Effects, action.Problem = plan.Effects, plan.Problem
	if plan.Missing && db.snapshot != "" {
		reading.Caveat = fmt.Sprintf("This names something that is not in %s. If the database has it, save the snapshot again.", db.snapshot)
	}
	return reading, nil
}
