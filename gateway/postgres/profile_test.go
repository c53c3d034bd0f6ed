package postgres_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestALoginIsNotToldOfEndpointsOutsideItsProfile(t *testing.T) {
	t.Parallel()
	s := openShopWith(t, "", shopRules+`
endpoint "exec" "shell" {}
profile "narrow" { endpoints = [endpoint.shell] }`)
	suggests := func(profiles ...string) bool {
		token, err := s.Access.Mint(t.Context(), "coder", time.Hour, profiles...)
		if err != nil {
			t.Fatal(err)
		}
		_, err = pgconn.Connect(t.Context(), fmt.Sprintf("postgres://coder:%s@%s/dc?sslmode=disable", token, s.Settings.Postgres))
		_, suggestion, ok := strings.Cut(wantCode(t, err, "42501").Message, `is named "dc"`)
		return ok && strings.Contains(suggestion, "db")
	}
	if whole, narrow := suggests(), suggests("narrow"); !whole || narrow {
		t.Errorf("db was suggested: %v without the profile, %v with it", whole, narrow)
	}
}
