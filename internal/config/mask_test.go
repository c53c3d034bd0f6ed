package config_test

import (
	"strings"
	"testing"

	"github.com/wirelatch/wirelatch/internal/config"
)

func TestBadMasksShowTheFix(t *testing.T) {
	const endpoints = `
credential "password" "db" {
  user   = "app"
  secret = env("UNUSED")
}
endpoint "postgres" "db" {
  address    = "127.0.0.1:5432"
  database   = "shop"
  credential = credential.db
}
endpoint "http" "web" { hosts = ["example.com"] }
`
	for body, want := range map[string]string{
		"endpoints = [endpoint.db]":                                           "targets",
		`targets = ["public.users.email"]`:                                    "endpoints",
		"endpoints = [endpoint.db]\ntargets = [\"public.users\"]":             `"public.users.*"`,
		"endpoints = [endpoint.web]\ntargets = [\"a.b.c\"]":                   "only postgres endpoints",
		"endpoints = [endpoint.db]\ntargets = [\"a.b.c\"]\nverbs = [\"a\"]":   "verbs",
		"endpoints = [endpoint.db]\ntargets = [\"a.b.c\"]\nexcept = [\"id\"]": "needs its schema",
	} {
		_, err := config.Parse([]config.File{{Path: "a.hcl", Text: endpoints + "mask \"m\" {\n" + body + "\n}\n"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
