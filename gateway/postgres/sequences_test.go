package postgres_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

var sequenceCount = flag.Uint64("sequences", 150, "how many random message sequences to compare")

// randomSequence returns messages in which bad stands for a statement that fails
// at once. The same seed gives the same sequence, whatever bad is.
func randomSequence(seed uint64, bad string) (messages []message) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // it must repeat
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name := func() string { return pick("", "", "a", "b") }
	plannable := func() string {
		return pick("select id from orders order by 1", "select count(*) from notes", "select 1 / (id - 3) from orders order by id",
			fmt.Sprintf("insert into notes values (%d)", random.IntN(100)), "", bad)
	}
	utility := func() string {
		return pick("begin", "begin", "commit", "rollback", "savepoint s", "rollback to s", "set search_path = pg_catalog, public",
			"set search_path = public", "deallocate all", "prepare a as select 8", "deallocate b", "copy orders to stdout")
	}
	for range 4 + random.IntN(24) {
		switch random.IntN(14) {
		// A Sync comes before each simple query. Inside a pipeline, one can leave
		// version 18 to fail the next statement with an internal error.
		case 0:
			messages = append(messages, syncMessage, query(plannable()+";"+plannable()))
		case 1, 2:
			messages = append(messages, syncMessage, query(utility()))
		case 3:
			messages = append(messages, parse("u", utility()), bind("u", "u"), closeStatement("u"), execute("u"), &pgproto3.Close{ObjectType: 'P', Name: "u"})
		case 4:
			messages = append(messages, extended(plannable())...)
		case 5, 6:
			messages = append(messages, parse(name(), plannable()))
		case 7, 8:
			portal := name()
			messages = append(messages, bind(portal, name()), &pgproto3.Execute{Portal: portal, MaxRows: random.Uint32N(3)})
		case 9:
			messages = append(messages, execute(pick("a", "b")))
		case 10:
			kind := pick("S", "P")[0]
			messages = append(messages, []message{&pgproto3.Describe{ObjectType: kind, Name: name()}, &pgproto3.Close{ObjectType: kind, Name: name()}, flushMessage}[random.IntN(3)])
		default:
			messages = append(messages, syncMessage)
		}
	}
	return append(messages, syncMessage, query("commit"), query("select 'end', count(*), sum(id) from notes"))
}

func TestRandomSequencesAreAnsweredAsByTheServer(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	gated, direct := s.wire("coder"), hijack(t, s.db.OwnerURL())
	refusals := regexp.MustCompile("ERROR:(42501|42601)")
	var refused int
	for seed := range *sequenceCount {
		transcript := func(w wire, bad string) string {
			w.send(randomSequence(seed, bad)...)
			replies := w.until("row[end", 1) + " " + w.until("ready", 1)
			if strings.HasSuffix(replies, "closed") {
				return replies
			}
			w.send(query("discard all"))
			w.until("ready", 1)
			direct.send(query("delete from notes"))
			direct.until("ready", 1)
			return replies
		}
		replies := [2]string{transcript(gated, "delete from orders"), transcript(direct, "nonsense")}
		refused += strings.Count(replies[0], "42501")
		if refusals.ReplaceAllString(replies[0], "refused") != refusals.ReplaceAllString(replies[1], "refused") {
			var script strings.Builder
			for _, m := range randomSequence(seed, "BAD") {
				fmt.Fprintf(&script, "\t%T%+[1]v\n", m)
			}
			t.Fatalf("seed %d:\n%s\nreplies\n\t%s\nwant\n\t%s", seed, &script, replies[0], replies[1])
		}
	}
	if refused == 0 {
		t.Error("no sequence had a refusal in it")
	}
}
