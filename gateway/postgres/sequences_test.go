package postgres_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/wirelatch/wirelatch/internal/pgtest"
)

var (
	firstSequence = flag.Uint64("first-sequence", 0, "the seed of the first random message sequence")
	sequenceTime  = flag.Duration("sequence-time", 0, "how long to go on comparing them, after the usual number")
)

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
			"set search_path = public", "deallocate all", "prepare a as select 8", "deallocate b", "copy orders to stdout", "release s")
	}
	copyIn := func() {
		text := pick("copy notes (id) from stdin", "copy notes (id) from stdin", "copy notes (id) from stdin", "copy orders from stdin; "+bad)
		simple := random.IntN(2) == 0 || strings.HasSuffix(text, bad)
		if simple {
			messages = append(messages, syncMessage, query(text))
		} else {
			// It has a name of its own, since running it again with no data would end the session.
			messages = append(messages, parse("u", text), bind("u", "u"), closeStatement("u"), execute("u"), []message{syncMessage, flushMessage}[random.IntN(2)])
		}
		for range random.IntN(4) {
			messages = append(messages, &pgproto3.CopyData{Data: []byte(pick("1\n", "2\n3\n", "4", "x\n"))})
			if random.IntN(4) == 0 {
				messages = append(messages, flushMessage)
			}
		}
		messages = append(messages, []message{&pgproto3.CopyDone{}, &pgproto3.CopyDone{}, &pgproto3.CopyFail{Message: "no"}}[random.IntN(3)])
		if !simple {
			messages = append(messages, &pgproto3.Close{ObjectType: 'P', Name: "u"})
		}
	}
	for range 4 + random.IntN(24) {
		switch random.IntN(17) {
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
		case 11:
			copyIn()
		case 12:
			messages = append(messages, syncMessage, query(plannable()+";"+utility()+";"+plannable()))
		case 13:
			messages = append(messages, extended("insert into notes values ($1) returning id", pick("5", "6", "x"))...)
		default:
			messages = append(messages, syncMessage)
		}
	}
	return append(messages, syncMessage, query("commit"), query("select 'end'"))
}

func TestRandomSequencesAreAnsweredAsByTheServer(t *testing.T) {
	t.Parallel()
	// Under a limit the gateway takes statements apart, and adds its own.
	for name, limit := range map[string]string{"plain": "", "counted": "max_rows = 1000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareSequences(t, openShopWith(t, "", shopRules+`
				agent "writer" {}
				allow "notes" {
				  endpoints = [endpoint.db]
				  agents    = [agent.writer]
				  verbs     = ["insert"]
				  targets   = ["public.notes"]
				  `+limit+`
				}`), limit != "")
		})
	}
}

func compareSequences(t *testing.T, s shop, stepped bool) {
	const usualNumber = 150
	gated, direct, owner := s.wire("writer"), hijack(t, s.db.OwnerURL()), pgtest.Connect(t, s.db.OwnerURL())
	refusals := regexp.MustCompile("ERROR:(42501|42601)")
	var refused, differences int
	seed, deadline := *firstSequence, time.Now().Add(*sequenceTime)
	for ; seed < *firstSequence+usualNumber || time.Now().Before(deadline); seed++ {
		transcript := func(w wire, bad string) string {
			w.send(randomSequence(seed, bad)...)
			replies := w.until("row[end", 1) + " " + w.until("ready", 1)
			if stepped { // a setting is then reported after its own statement, as the protocol allows
				replies = strings.ReplaceAll(replies, "ParameterStatus ", "")
			}
			if strings.HasSuffix(replies, "closed") {
				return replies
			}
			w.send(query("discard all"))
			w.until("ready", 1)
			return replies + " stored:" + pgtest.Value(t, owner,
				"with gone as (delete from notes returning id) select array(table gone order by 1)::text || array(select o from orders o order by 1)::text")
		}
		replies := [2]string{transcript(gated, "delete from orders"), transcript(direct, "nonsense")}
		refused += strings.Count(replies[0], "42501")
		if refusals.ReplaceAllString(replies[0], "refused") != refusals.ReplaceAllString(replies[1], "refused") {
			var script strings.Builder
			for _, m := range randomSequence(seed, "BAD") {
				fmt.Fprintf(&script, "\t%T%+[1]v\n", m)
			}
			t.Errorf("seed %d:\n%s\nreplies\n\t%s\nwant\n\t%s", seed, &script, replies[0], replies[1])
			if differences++; differences == 5 {
				break
			}
		}
	}
	t.Logf("%d sequences, with %d refusals", seed-*firstSequence, refused)
	if refused == 0 {
		t.Error("no sequence had a refusal in it")
	}
}
