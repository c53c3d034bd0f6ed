package postgres

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneAgentCannotFlushAnothersStatements(t *testing.T) {
	const usual = "select a from t where id = 1"
	srv := &server{shares: map[string]*share{}}
	quiet, _ := srv.shareOf("quiet").parser.Parse(usual)
	noisy, _ := srv.shareOf("noisy").parser.Parse(usual)
	padding := strings.Repeat("x", 100<<10)
	for i := range 200 {
		if _, err := srv.shareOf("noisy").parser.Parse(fmt.Sprintf("table t%d -- %s", i, padding)); err != nil {
			t.Fatal(err)
		}
	}
	if again, _ := srv.shareOf("noisy").parser.Parse(usual); again == noisy {
		t.Error("too few statements to fill a cache")
	}
	if again, _ := srv.shareOf("quiet").parser.Parse(usual); again != quiet {
		t.Error("the other agent's statement was parsed again")
	}
}
