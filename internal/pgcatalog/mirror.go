package pgcatalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/parsers/sql/catalog"
)

const (
	defaultShardSize = 256
	maxShardGrowth   = 4 // times its size, before the catalog is divided anew

	// maxRevisions in a row may find that more has changed meanwhile.
	maxRevisions = 3
)

// A Mirror keeps a copy of one database's catalog current, and reads only the
// parts of it that have changed. The zero value is ready; it is not safe for concurrent use.
type Mirror struct {
	shardSize int // if not the default

	layouts bool
	bounds  bounds
	groups  map[group]*contents
	seen    fingerprint // taken before the groups were read
	catalog *sql.Catalog
}

// Update returns the same catalog as last time, unless a definition has changed.
// Layouts are for an endpoint whose policy names columns. The connection must be
// outside a transaction, and is left so, with some statements prepared.
func (m *Mirror) Update(ctx context.Context, conn *pgconn.PgConn, layouts bool) (*sql.Catalog, error) {
	if m.catalog == nil || m.layouts != layouts {
		return m.start(ctx, conn, layouts)
	}
	// Shards read at different times make up one state of the server only if a
	// later fingerprint finds no more to read.
	for revisions := 0; ; revisions++ {
		now, err := takeFingerprint(ctx, conn, m.bounds)
		if err != nil {
			return nil, err
		}
		stale := m.stale(now)
		switch {
		case stale == nil:
			return m.catalog, nil
		case m.lopsided():
			return m.start(ctx, conn, layouts)
		case revisions < maxRevisions && !slices.Contains(stale, everything) && len(shardsAmong(stale)) <= m.bounds.shards()/2:
			done, err := m.revise(ctx, conn, stale)
			if err != nil {
				return nil, err
			} else if done {
				continue
			}
		}
		return m.load(ctx, conn)
	}
}

func (m *Mirror) size() int { return cmp.Or(m.shardSize, defaultShardSize) }

func (m *Mirror) start(ctx context.Context, conn *pgconn.PgConn, layouts bool) (_ *sql.Catalog, err error) {
	*m = Mirror{shardSize: m.shardSize, layouts: layouts}
	if m.bounds, err = divide(ctx, conn, m.size()); err != nil {
		return nil, err
	}
	if _, err := takeFingerprint(ctx, conn, m.bounds); err != nil {
		return nil, err
	}
	return m.load(ctx, conn)
}

func (m *Mirror) lopsided() bool {
	for _, c := range m.groups {
		if c.relations > maxShardGrowth*m.size() {
			return true
		}
	}
	return false
}

// stale returns the groups to read, in order; nil if there are none.
func (m *Mirror) stale(now fingerprint) (groups []group) {
	for g := functionBodies; int(g) < m.bounds.shards(); g++ {
		stale := now.objects[g] != m.seen.objects[g] || now.parts[g] != m.seen.parts[g]
		if c := m.groups[g]; c != nil && !stale {
			for lender := range c.lenders {
				stale = stale || now.parts[lender] != m.seen.parts[lender]
			}
		}
		if stale {
			groups = append(groups, g)
		}
	}
	return groups
}

func shardsAmong(groups []group) []group {
	first, _ := slices.BinarySearch(groups, 0)
	return groups[first:]
}

// read must follow [takeFingerprint]. It also returns what to compare later ones with.
func (m *Mirror) read(ctx context.Context, conn *pgconn.PgConn, sources []source, only []group) (groups map[group]*contents, seen fingerprint, err error) {
	confirm := func() (err error) {
		seen, err = confirmFingerprint(ctx, conn)
		return err
	}
	groups, err = reading{sources: sources, side: users, bounds: m.bounds, only: only, last: confirm}.run(ctx, conn)
	return groups, seen, err
}

// load reads every group, in one snapshot.
func (m *Mirror) load(ctx context.Context, conn *pgconn.PgConn) (*sql.Catalog, error) {
	base, err := builtins(ctx, conn)
	if err != nil {
		return nil, err
	}
	groups, seen, err := m.read(ctx, conn, sourcesWith(m.layouts), nil)
	if err != nil {
		return nil, err
	}
	m.groups, m.seen, m.catalog = groups, seen, base.With(flatten(groups))
	return m.catalog, nil
}

// revise reads the stale groups, and reports whether those were enough.
func (m *Mirror) revise(ctx context.Context, conn *pgconn.PgConn, stale []group) (bool, error) {
	base, err := builtins(ctx, conn)
	if err != nil {
		return false, err
	}
	shards := shardsAmong(stale)
	stale = append(slices.Clip(stale), common)
	sources := slices.DeleteFunc(sourcesWith(m.layouts), func(s source) bool {
		return s.group < 0 && !slices.Contains(stale, s.group) || s.group >= 0 && len(shards) == 0
	})
	fresh, seen, err := m.read(ctx, conn, sources, shards)
	if err != nil || renamesSchema(m.groups[common], fresh[common]) {
		return false, err
	}
	replaced := map[group]*contents{}
	for _, g := range stale {
		if c := m.groups[g]; c != nil {
			replaced[g] = c
		}
	}
	m.catalog, m.seen = m.catalog.Revise(base, flatten(replaced), flatten(fresh)), seen
	maps.DeleteFunc(m.groups, func(g group, _ *contents) bool { return replaced[g] != nil })
	maps.Copy(m.groups, fresh)
	if m.catalog.Revised() > count(m.groups)/4 {
		m.catalog = base.With(flatten(m.groups))
	}
	return true, nil
}

// renamesSchema is a change to the name of each object in it.
func renamesSchema(before, after *contents) bool {
	names := map[catalog.ID]catalog.Name{}
	for _, entry := range slices.Concat(before.entries, after.entries) {
		if naming, ok := entry.(catalog.Naming); ok {
			if name, known := names[naming.ID]; known && name != naming.Name {
				return true
			}
			names[naming.ID] = naming.Name
		}
	}
	return false
}
