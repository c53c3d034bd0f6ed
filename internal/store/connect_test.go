package store

import (
	"strings"
	"testing"
)

func TestTheStateURL(t *testing.T) {
	for name, value := range map[string]string{"PGPORT": "6432", "PGSSLMODE": "disable", "PGSSLROOTCERT": "/an/agent's/ca.pem"} {
		t.Setenv(name, value)
	}
	config, err := parseURL("postgres://app:hunter2@db.internal/state")
	if err != nil {
		t.Fatal(err)
	}
	if config.Port != 5432 || config.TLSConfig == nil || config.TLSConfig.InsecureSkipVerify || len(config.Fallbacks) != 0 {
		t.Errorf("port %d, TLS %+v, fallbacks %v", config.Port, config.TLSConfig, config.Fallbacks)
	}
	for _, bad := range []string{"hunter2", "mysql://app:hunter2@db/state", "postgres://app:hunter2@db", "postgres://app:hunter2%@db/state", "postgres://app:hunter2@db/state?sslmode=on"} {
		if _, err := parseURL(bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}
