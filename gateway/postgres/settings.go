package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/parsers/sql"
	"github.com/wirelatch/wirelatch/policy"
)

// startupSettings gathers a startup packet's settings under lower-case names,
// those inside options too. Only these go upstream, never the packet itself.
func startupSettings(params map[string]string) (map[string]string, error) {
	settings, err := parseOptions(params["options"])
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch value := params[name]; name {
		case "user", "database", "options":
		case "replication":
			if !slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(value)) {
				return nil, problemf(codeDenied, "wirelatch does not carry replication connections")
			}
		default:
			settings[strings.ToLower(name)] = value
		}
	}
	for name := range settings {
		if slices.Contains([]string{"", "user", "database", "options", "replication"}, name) || strings.HasPrefix(name, "_pq_.") {
			return nil, problemf(codeProtocolViolation, "%q is not a setting", name)
		}
	}
	return settings, nil
}

// parseOptions reads -c name=value and --name=value. The server's other
// switches are refused: each is another spelling of some setting.
func parseOptions(options string) (map[string]string, error) {
	settings := map[string]string{}
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || (!strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--")) {
			return nil, problemf(codeUnsupported, "wirelatch accepts startup options only as -c name=value, not %q", name)
		}
		settings[strings.ToLower(strings.ReplaceAll(name[2:], "-", "_"))] = value
	}
	return settings, nil
}

// splitOptions splits at spaces, which a backslash escapes.
func splitOptions(options string) (words []string) {
	var word []byte
	for i := 0; i <= len(options); i++ {
		switch {
		case i == len(options) || strings.IndexByte(" \t\n\v\f\r", options[i]) >= 0:
			if len(word) > 0 {
				words, word = append(words, string(word)), nil
			}
		case options[i] != '\\':
			word = append(word, options[i])
		case i+1 < len(options):
			i++
			word = append(word, options[i])
		}
	}
	return words
}

// judgeSettings returns the effects of startup settings, and the values to send.
func judgeSettings(settings map[string]string, pinned sql.Settings) (effects []policy.Effect, send map[string]string, err error) {
	send = maps.Clone(settings)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if name == "client_encoding" {
			continue // checked once the server has said what it made of the name
		}
		var more []policy.Effect
		if more, send[name], err = sql.StartupSetting(name, settings[name], pinned); err != nil {
			return nil, nil, err
		}
		effects = append(effects, more...)
	}
	return effects, send, nil
}

const readOnlySetting = "default_transaction_read_only"

// limitSettings name the fields of [sql.Limits], in the order of limitFields.
var limitSettings = []string{"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"}

func limitFields(limits *sql.Limits) []*time.Duration {
	return []*time.Duration{&limits.Statement, &limits.Lock, &limits.IdleInTransaction}
}

// pins are the settings that the server must enforce on a session.
func pins(pinned sql.Settings) map[string]string {
	settings := map[string]string{}
	if pinned.ReadOnly {
		settings[readOnlySetting] = "on"
	}
	for i, limit := range limitFields(&pinned.Limits) {
		if *limit != 0 {
			settings[limitSettings[i]] = strconv.FormatInt(limit.Milliseconds(), 10)
		}
	}
	return settings
}

// stricter returns the lower of each limit, where zero is none.
func stricter(a, b sql.Limits) sql.Limits {
	others := limitFields(&b)
	for i, limit := range limitFields(&a) {
		if other := *others[i]; *limit == 0 || (other != 0 && other < *limit) {
			*limit = other
		}
	}
	return a
}

// currentSettings is a select list that no search_path can redirect.
func currentSettings(names ...string) string {
	calls := make([]string, len(names))
	for i, name := range names {
		calls[i] = "pg_catalog.current_setting('" + name + "')"
	}
	return strings.Join(calls, ", ")
}

// parseLimits reads the values of limitSettings as the server prints them.
func parseLimits(values [][]byte) (limits sql.Limits, err error) {
	for i, limit := range limitFields(&limits) {
		text, days := strings.CutSuffix(strings.Replace(string(values[i]), "min", "m", 1), "d")
		if days {
			text += "h"
		}
		if *limit, err = time.ParseDuration(text); err != nil {
			return limits, fmt.Errorf("reading %s: %w", limitSettings[i], err)
		}
		if days {
			*limit *= 24
		}
	}
	return limits, nil
}
