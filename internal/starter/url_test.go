package starter

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
)

func TestURLsAsPeopleHaveThem(t *testing.T) {
	for _, tt := range []struct {
		name, url string
		want      string // user, password, address, database, sslmode and CA file
		note      string
	}{
		{"plain", "postgres://app:pw@db:6543/shop?sslmode=require", "app|pw|db:6543|shop|require|", ""},
		{"long scheme, no port", "postgresql://app:pw@db/shop", "app|pw|db:5432|shop||", ""},
		{"escapes", "postgres://a%40b:p%40%2F%3F%23%25+w@db/my%20shop", "a@b|p@/?#%+w|db:5432|my shop||", ""},
		{"bare @ and colon", "postgres://me@server:p@s:s@db/shop", "me@server|p@s:s|db:5432|shop||", ""},
		{"spaces round the password", "postgres://app:%20pw%20@db/shop", "app| pw |db:5432|shop||", ""},
		{"IPv6", "postgres://app:pw@[2001:db8::1]:5433/shop", "app|pw|[2001:db8::1]:5433|shop||", ""},
		{"IPv6, no port", "postgres://app:pw@[::1]/shop", "app|pw|[::1]:5432|shop||", ""},
		{"socket parameter", "postgres://app:pw@/shop?host=/cloudsql/p:r:i&port=5433", "app|pw|/cloudsql/p:r:i/.s.PGSQL.5433|shop||", ""},
		{"socket beside a host", "postgres://app:pw@localhost/shop?host=/tmp", "app|pw|/tmp/.s.PGSQL.5432|shop||", ""},
		{"socket as the host", "postgres://app:pw@%2Frun%2Fpg/shop", "app|pw|/run/pg/.s.PGSQL.5432|shop||", ""},
		{"no host", "postgres://app:pw@/shop", "app|pw|/var/run/postgresql/.s.PGSQL.5432|shop||", "names no host"},
		{"no database", "postgres://app:pw@db", "app|pw|db:5432|app||", ""},
		{"no password", "postgres://app@db/shop", "app||db:5432|shop||", "has no password"},
		{"all as parameters", "postgres://?host=db&user=app&password=p+w@%26&dbname=shop", "app|p+w@&|db:5432|shop||", ""},
		{"CA file", "postgres://app:pw@db/shop?sslmode=verify-ca&sslrootcert=/etc/ca.pem", "app|pw|db:5432|shop|verify-ca|/etc/ca.pem", ""},
		{"system roots", "postgres://app:pw@db/shop?sslrootcert=system", "app|pw|db:5432|shop|verify-full|", ""},
		{"node-postgres", "postgres://app:pw@db/shop?sslmode=no-verify", "app|pw|db:5432|shop|require|", ""},
		{"JDBC", "jdbc:postgresql://db/shop?user=app&password=pw&ssl=true", "app|pw|db:5432|shop|verify-full|", ""},
		{"SQLAlchemy", "postgresql+psycopg2://app:pw@db/shop", "app|pw|db:5432|shop||", ""},
		{"Prisma", "postgresql://app:pw@db/shop?schema=sales", "app|pw|db:5432|shop||", "Not kept: schema=sales"},
		{"several hosts", "postgres://app:pw@one:5433,two:5434/shop", "app|pw|one:5433|shop||", "first host"},
		{"client certificate", "postgres://app:pw@db/shop?sslcert=c&sslkey=k", "app|pw|db:5432|shop||", "Not kept: the client certificate"},
		{"other parameters", "postgres://app:pw@db/shop?pool=5&channel_binding=require", "app|pw|db:5432|shop||", "channel_binding, pool"},
		{"cut from a file", "\ufeff\"postgres://app:pw@db/shop\"\r\n", "app|pw|db:5432|shop||", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			d, err := ParseURL(tt.url)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.Join([]string{d.User, d.Password.Reveal(), d.Address, d.Name, d.SSLMode, d.CAFile}, "|"); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
			if notes := strings.Join(d.Notes, "\n"); !strings.Contains(notes, tt.note) || (tt.note == "") != (notes == "") {
				t.Errorf("the notes are %q, want %q", notes, tt.note)
			}
		})
	}
}

func TestBadURLsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for text, want := range map[string]string{ //nolint:gosec // no real password
		"":                                            "is empty",
		"mysql://app:hunter2@db/shop":                 "write a URL such as",
		"host=db password=hunter2":                    "write a URL such as",
		"postgres://app:12/hunter2@db/shop":           "malformed",
		"postgres://app:12?hunter2=x@db/shop":         "malformed",
		"postgres://app:12#hunter2@db/shop":           "malformed",
		"postgres://app:hunter2%zz@db/shop":           "malformed",
		"postgres://app:hunter2%00@db/shop":           "malformed",
		"postgres://db/shop?password=a&hunter2=b":     "malformed",
		"postgres://app:hunter2/shop":                 "port",
		"postgres://app:hunter2%0A@db/shop":           "line break",
		"postgres://app:hunter2@db/shop?sslmode=sure": "sslmode",
	} {
		if _, err := ParseURL(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestAPasswordEndsUpNowhereElse(t *testing.T) {
	var try func(password string, more int)
	try = func(password string, more int) {
		if d, err := ParseURL("postgres://" + url.UserPassword("app", password).String() + "@db/shop"); err != nil || d.Password.Reveal() != password {
			t.Errorf("escaped, %s became %q (%v)", password, d.Password.Reveal(), err)
		}
		d, err := ParseURL("postgres://app:" + password + "@db/shop")
		if shown := fmt.Sprint(d, err); strings.Contains(shown, "zq") || (err == nil && d.Address != "db:5432") {
			t.Errorf("not escaped, %s gave %s", password, shown)
		}
		if more > 0 {
			for _, piece := range strings.Fields("@ : / ? # & = % , 12 zq") {
				try(password+piece, more-1)
			}
		}
	}
	try("", 4)
}
