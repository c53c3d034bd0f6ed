package sql

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wirelatch/wirelatch/policy"
)

// freeSettings need no rule: drivers, ORMs and pg_dump send them, and they
// change only how the session's own results look or what it refuses to do.
var freeSettings = strings.Fields(`
	application_name search_path timezone timezone_abbreviations datestyle intervalstyle extra_float_digits bytea_output
	xmlbinary xmloption lc_monetary lc_numeric lc_time default_text_search_config quote_all_identifiers
	client_min_messages escape_string_warning check_function_bodies row_security restrict_nonsystem_relation_kind
	synchronize_seqscans geqo jit seed default_tablespace default_table_access_method default_with_oids
	transaction_isolation default_transaction_isolation transaction_deferrable default_transaction_deferrable
	transaction_timeout ssl_renegotiation_limit`)

// pinnedSettings change how SQL text is read, and so keep the value that the parser assumes.
var pinnedSettings = map[string]string{
	"standard_conforming_strings": "on", "backslash_quote": "safe_encoding", "transform_null_equals": "off",
}

// unknownValue stands for a value that is not a constant.
const unknownValue = "\x00"

// A ruling is what becomes of giving a setting a value.
type ruling struct {
	needsRule bool
	instead   string // the value to send, if not the one asked for
	refusal   *Error
}

func judgeSetting(name, value string, s Settings) ruling {
	if limit, ok := s.Limits.of(name); ok {
		return clamp(name, value, limit)
	}
	pinned, isPinned := pinnedSettings[name]
	switch name {
	case "client_encoding":
		pinned, isPinned = s.encoding(), true
		value = encodingName(value)
	case "transaction_read_only", "default_transaction_read_only":
		if on := onOrOff(value) == "on"; on || !s.ReadOnly {
			return ruling{needsRule: !on}
		}
		return ruling{refusal: errReadOnly()}
	default:
		value = onOrOff(value)
	}
	if isPinned && value != pinned {
		return ruling{refusal: forbidden(
			fmt.Sprintf("%s must stay %s, because it changes how SQL text is read", name, pinned), "Leave the setting as it is.")}
	}
	return ruling{needsRule: !isPinned && !slices.Contains(freeSettings, name)}
}

// pin returns the value that the gateway gives a setting, or "".
func (s Settings) pin(name string) string {
	switch limit, _ := s.Limits.of(name); {
	case limit != 0:
		return clamp(name, "0", limit).instead
	case name == "client_encoding":
		return s.encoding()
	case name == "default_transaction_read_only" && s.ReadOnly:
		return "on"
	}
	return pinnedSettings[name]
}

func errReadOnly() *Error {
	return forbidden("this session must stay read-only, because no rule lets the agent write here", "Ask for a rule that allows the write.")
}

func errUnknownSetting() *Error {
	return forbidden("cannot tell which setting this statement changes", "Use SET, or give set_config the name as a string constant or a bound parameter.")
}

// onOrOff spells a boolean one way, and leaves any other value in lower case.
func onOrOff(value string) string {
	switch value = lowerASCII(value); {
	case value == "":
	case value == "1", strings.HasPrefix("true", value), strings.HasPrefix("yes", value):
		return "on"
	case value == "0", value == "of", strings.HasPrefix("false", value), strings.HasPrefix("no", value):
		return "off"
	}
	return value
}

func (s Settings) encoding() string {
	if s.ClientEncoding == "" {
		return "UTF8"
	}
	return encodingName(s.ClientEncoding)
}

// encodingName ignores case and punctuation, as the server does.
func encodingName(value string) string {
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return -1
	}, lowerASCII(value))
	switch name {
	case "unicode":
		return "UTF8"
	case "sqlascii":
		return "SQL_ASCII"
	}
	return strings.ToUpper(name)
}

func (l Limits) of(setting string) (limit time.Duration, ok bool) {
	switch setting {
	case "statement_timeout":
		return l.Statement, true
	case "lock_timeout":
		return l.Lock, true
	case "idle_in_transaction_session_timeout":
		return l.IdleInTransaction, true
	}
	return 0, false
}

var (
	durationSyntax = regexp.MustCompile(`^\s*([0-9]+\.?[0-9]*)\s*(us|ms|s|min|h|d|)\s*$`)
	milliseconds   = map[string]float64{"us": 1e-3, "ms": 1, "": 1, "s": 1e3, "min": 60e3, "h": 3600e3, "d": 86400e3}
)

func clamp(name, value string, limit time.Duration) ruling {
	if limit == 0 {
		return ruling{}
	}
	most := max(1, limit.Milliseconds())
	parts := durationSyntax.FindStringSubmatch(value)
	if parts == nil {
		return ruling{refusal: errTimeout(name, limit)}
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // at worst infinite
	switch asked := number * milliseconds[parts[2]]; {
	case asked == 0 || asked > float64(most):
		return ruling{instead: strconv.FormatInt(most, 10)}
	case asked < 1 || strings.Contains(value, ".") || parts[1][0] == '0': // the server might round it to 0, which is no limit
		return ruling{instead: strconv.Itoa(int(math.Ceil(asked)))}
	}
	return ruling{}
}

func errTimeout(name string, limit time.Duration) *Error {
	return forbidden(fmt.Sprintf("%s can only be lowered from %s", name, limit), fmt.Sprintf("Write it as SET %s = '5s'.", name))
}

// StartupSetting judges a startup parameter as SET would, and returns the value
// to send. Its error is an [*Error]. The session has read no text yet, so it may
// still choose between the two encodings that the server does not convert.
func StartupSetting(name, value string, s Settings) (effects []policy.Effect, send string, err error) {
	name = lowerASCII(name)
	if encoding := encodingName(value); name == "client_encoding" && (encoding == "UTF8" || encoding == "SQL_ASCII") {
		return nil, encoding, nil
	}
	switch ruling := judgeSetting(name, value, s); {
	case ruling.refusal != nil:
		return nil, "", ruling.refusal
	case ruling.instead != "":
		return nil, ruling.instead, nil
	case ruling.needsRule:
		effects = []policy.Effect{{Verb: verbSet, Target: policy.Word.Target(name), Facts: facts{kind: "set"}}}
	}
	return effects, value, nil
}
