package pgcatalog

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A group is the entries that are read together. From 0 up it is a shard: all
// that belongs to the objects in a range of OIDs.
type group int

const (
	everything     group = -1 - iota // no entries, but a change in it concerns any
	common                           // small, and read along with any other
	functionBodies                   // see [markMovers]
)

// bounds has the first OID of each shard but the first. New objects go to the last.
type bounds []uint32

// divide gives each shard that many rows of pg_class.
func divide(ctx context.Context, conn *pgconn.PgConn, size int) (bounds, error) {
	query := `select oid from (select oid, pg_catalog.row_number() over (order by oid) from pg_catalog.pg_class where oid` + isUsers + `) as c (oid, place)
		where pg_catalog.mod(place, $1::pg_catalog.int8)` + equals + `0::pg_catalog.int8 order by oid`
	result := conn.ExecParams(ctx, query, [][]byte{[]byte(strconv.Itoa(size))}, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", result.Err)
	}
	var b bounds
	for _, values := range result.Rows {
		b = append(b, row(values).number(0))
	}
	return b, nil
}

func (b bounds) shards() int { return len(b) + 1 }

func (b bounds) shardOf(oid uint32) group {
	i, starts := slices.BinarySearch(b, oid)
	if starts {
		i++
	}
	return group(i)
}

func (b bounds) span(shard group) (first, last uint32) {
	first, last = 1, math.MaxUint32
	if shard > 0 {
		first = b[shard-1]
	}
	if int(shard) < len(b) {
		last = b[shard] - 1
	}
	return first, last
}

func (b bounds) params(shard group) [][]byte {
	first, last := b.span(shard)
	return [][]byte{fmt.Append(nil, first), fmt.Append(nil, last)}
}

// array is in PostgreSQL's text format.
func (b bounds) array() []byte {
	return []byte(strings.NewReplacer("[", "{", " ", ",", "]", "}").Replace(fmt.Sprint([]uint32(b))))
}

// test is SQL for whether an OID is in one of the shards, which are in order.
func (b bounds) test(oid string, shards []group) string {
	tests := []string{"false"}
	for i := 0; i < len(shards); i++ {
		first, _ := b.span(shards[i])
		for i+1 < len(shards) && shards[i+1] == shards[i]+1 {
			i++
		}
		_, last := b.span(shards[i])
		tests = append(tests, fmt.Sprintf("%s between '%d' and '%d'", oid, first, last))
	}
	return "(" + strings.Join(tests, " or ") + ")"
}
