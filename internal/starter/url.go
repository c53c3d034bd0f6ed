package starter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wirelatch/wirelatch/credentials"
	"github.com/wirelatch/wirelatch/internal/config"
	"github.com/wirelatch/wirelatch/internal/lazy"
)

// A Database is the upstream of a starter policy.
type Database struct {
	Address, Name, User string
	SSLMode, CAFile     string // may be empty

	// PasswordVariable, if set, is where the gateway will find the password.
	PasswordVariable string
	Password         credentials.Secret

	// Notes say what could not be kept, and what was assumed.
	Notes []string
}

// Example is a database for the operator to replace.
func Example() Database {
	return Database{
		Address: "localhost:5432", Name: "postgres", User: "postgres", PasswordVariable: "DB_PASSWORD",
		Notes: []string{"Put your database's address, name and user in it, and set DB_PASSWORD where the gateway runs."},
	}
}

const defaultSocketDir = "/var/run/postgresql"

// urlSyntax is libpq's, with the prefixes of JDBC and SQLAlchemy. net/url refuses
// some of it, and pgconn would mix in the environment and read files.
var urlSyntax = lazy.Regexp(`^(?i:(?:jdbc:)?postgres(?:ql)?(?:\+\w+)?)://(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#@]*)(?:/([^?#@]*))?(?:\?([^#]*))?$`)

// No error quotes the URL: where the password was not escaped, any part may hold some of it.
var errMalformed = errors.New("the URL is malformed; in a password, write % as %25, / as %2F, ? as %3F, # as %23, & as %26 and @ as %40")

// ParseURL reads a DATABASE_URL. It consults no variable and no file.
func ParseURL(text string) (Database, error) {
	params, err := splitURL(text)
	if err != nil {
		return Database{}, err
	}
	var d Database
	password := params.take("password")
	if password != strings.TrimRight(password, "\r\n") {
		return Database{}, errors.New("the password ends in a line break, which the gateway drops from every secret; remove it from the URL")
	}
	if d.Password = credentials.NewSecret(password); password == "" {
		d.note(`The URL has no password, and the gateway reads neither PGPASSWORD nor ~/.pgpass. If the server wants one, add secret = env("NAME") to the credential.`)
	}
	if err := errors.Join(d.readLogin(params), d.readAddress(params), d.readTLS(params)); err != nil {
		return Database{}, err
	}
	d.noteLeftovers(params)
	return d, nil
}

// parameters are a URL's parts by libpq's keywords.
type parameters map[string]string

func (p parameters) take(name string) string {
	defer delete(p, name)
	return p[name]
}

func splitURL(text string) (parameters, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if quote := text[:min(len(text), 1)]; quote == `"` || quote == "'" { // as cut from a .env file
		text = strings.TrimSuffix(text[1:], quote)
	}
	parts := urlSyntax().FindStringSubmatch(text)
	switch {
	case text == "":
		return nil, errors.New("the URL is empty; is DATABASE_URL set in this shell?")
	case !urlSyntax().MatchString(strings.SplitAfter(text, "://")[0]):
		return nil, errors.New("write a URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE")
	case parts == nil:
		return nil, errMalformed
	}
	params := parameters{"user": parts[1], "password": parts[2], "dbname": parts[4]}
	hosts := strings.Split(parts[3], ",")
	host, port, err := net.SplitHostPort(hosts[0])
	if err != nil {
		host = strings.Trim(hosts[0], "[]")
	}
	hosts[0] = host
	params["host"], params["port"] = strings.Join(hosts, ","), port
	inPassword := false
	for pair := range strings.FieldsFuncSeq(parts[5], func(r rune) bool { return r == '&' }) {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || (strings.Contains(pair, "@") && name != "user" && name != "password") {
			return nil, errMalformed
		}
		if known := slices.Contains(knownParameters, name); inPassword && !known {
			return nil, errMalformed // more likely the rest of the password than a parameter
		}
		params[name], inPassword = value, name == "password"
	}
	for name, value := range params {
		value, err := url.PathUnescape(value) // libpq reads + as itself
		if err != nil || strings.ContainsRune(value, 0) || (name != "password" && !isText(value)) {
			return nil, errMalformed
		}
		params[name] = value
	}
	return params, nil
}

// knownParameters are those of libpq, JDBC and Prisma that URLs commonly have.
var knownParameters = strings.Fields(`
	application_name channel_binding connect_timeout connection_limit currentSchema dbname host hostaddr
	options password pgbouncer port schema ssl sslcert sslkey sslmode sslrootcert target_session_attrs user`)

func isText(value string) bool {
	return utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

func (d *Database) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *Database) readLogin(params parameters) error {
	if d.User = params.take("user"); d.User == "" {
		current, err := user.Current()
		if err != nil {
			return errors.New("the URL names no user; write postgres://USER@HOST/DATABASE")
		}
		d.User = current.Username
		d.note("The URL names no user, so the gateway logs in as %q, as psql would.", d.User)
	}
	d.Name = cmp.Or(params.take("dbname"), d.User)
	return nil
}

func (d *Database) readAddress(params parameters) error {
	host, _, several := strings.Cut(params.take("host"), ",")
	port, _, _ := strings.Cut(params.take("port"), ",")
	port = cmp.Or(port, "5432")
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("the URL's port is not a number from 1 to 65535")
	}
	if several {
		d.note("An endpoint has one address, so only the URL's first host is kept.")
	}
	if host == "" {
		host = params.take("hostaddr")
	}
	if host == "" {
		host = defaultSocketDir
		d.note("The URL names no host, so the gateway uses the socket in %s.", host)
	}
	if d.Address = net.JoinHostPort(host, port); filepath.IsAbs(host) {
		d.Address = filepath.Join(host, ".s.PGSQL."+port)
	}
	return nil
}

// otherSSLModes are how node-postgres and JDBC spell libpq's modes.
var otherSSLModes = map[string]string{"true": "verify-full", "1": "verify-full", "false": "disable", "0": "disable", "no-verify": "require"}

func (d *Database) readTLS(params parameters) (err error) {
	mode := cmp.Or(params.take("sslmode"), params.take("ssl"))
	d.SSLMode = cmp.Or(otherSSLModes[mode], mode)
	if d.SSLMode != "" && !slices.Contains(config.SSLModes, d.SSLMode) {
		return fmt.Errorf("the URL's sslmode is none of %s", strings.Join(config.SSLModes, ", "))
	}
	switch roots := params.take("sslrootcert"); {
	case roots == "system":
		d.SSLMode = cmp.Or(d.SSLMode, "verify-full")
	case roots == "" || strings.HasPrefix(roots, "~/"):
		d.CAFile = roots
	default:
		d.CAFile, err = filepath.Abs(roots)
	}
	return err
}

func (d *Database) noteLeftovers(params parameters) {
	for _, name := range []string{"schema", "currentSchema"} {
		if schema := params.take(name); schema != "" {
			d.note("Not kept: %s=%s is for the client. Add it to the agent's DATABASE_URL, or set the role's search_path.", name, schema)
		}
	}
	if params.take("sslcert")+params.take("sslkey") != "" {
		d.note("Not kept: the client certificate (sslcert and sslkey). To log in with it, use a credential of kind client_certificate.")
	}
	if len(params) > 0 {
		d.note("Not kept, as an endpoint has no such setting: %s.", strings.Join(slices.Sorted(maps.Keys(params)), ", "))
	}
}
