package web_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wirelatch/wirelatch/gateway"
	"github.com/wirelatch/wirelatch/internal/gatewaytest"
)

// A network stands in for DNS and the internet. Whatever is dialled, it
// connects to one of the test's own servers.
type network struct {
	names  map[string][]string
	server string

	mu                sync.Mutex
	resolved, dialled []string
}

func (n *network) dialer() gateway.Dialer {
	return gateway.Dialer{
		Resolve: func(_ context.Context, _, name string) (addresses []netip.Addr, _ error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.resolved = append(n.resolved, name)
			for _, text := range n.names[name] {
				addresses = append(addresses, netip.MustParseAddr(text))
			}
			if addresses == nil {
				return nil, &net.DNSError{Name: name, Err: "no such host", IsNotFound: true}
			}
			return addresses, nil
		},
		Connect: func(ctx context.Context, _, address string) (net.Conn, error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.dialled = append(n.dialled, address)
			return new(net.Dialer).DialContext(ctx, "tcp", n.server)
		},
	}
}

// take returns what has been resolved and dialled since it was last called.
func (n *network) take() (resolved, dialled []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	resolved, dialled, n.resolved, n.dialled = n.resolved, n.dialled, nil, nil
	return resolved, dialled
}

func endpointWith(attributes string) string {
	return "agent \"coder\" {}\nendpoint \"http\" \"api\" {\n" + attributes + "\n}\n"
}

func TestAddressesAreCheckedWhenDialled(t *testing.T) {
	t.Parallel()
	const public = "203.0.113.7"
	cases := []struct {
		addresses       []string
		exact, wildcard bool
	}{
		{[]string{public}, true, true},
		{[]string{"10.0.0.5"}, true, false},
		{[]string{"127.0.0.1"}, true, false},
		{[]string{"100.64.0.1"}, true, false},
		{[]string{"fd00::5"}, true, false},
		{[]string{"::ffff:192.168.0.1"}, true, false},
		{[]string{"64:ff9b::a00:5"}, true, false},
		{[]string{public, "10.0.0.5"}, true, false},
		{[]string{"169.254.169.254"}, false, false},
		{[]string{"::ffff:169.254.169.254"}, false, false},
		{[]string{"fd00:ec2::254"}, false, false},
		{[]string{"168.63.129.16"}, false, false},
		{[]string{"fe80::1"}, false, false},
		{[]string{"0.0.0.0"}, false, false},
	}
	f := newUpstream(t, setup{plain: true})
	n := &network{names: map[string][]string{"self.test": {"127.0.0.1"}}, server: f.address()}
	hosts := `"http://*.wild.test"`
	for i, tt := range cases {
		n.names[fmt.Sprint("h", i, ".wild.test")], n.names[fmt.Sprint("h", i, ".exact.test")] = tt.addresses, tt.addresses
		hosts += fmt.Sprintf(`, "http://h%d.exact.test"`, i)
	}
	f.Gateway = gatewaytest.StartWith(t, endpointWith("hosts = ["+hosts+"]")+allowReads, n.dialer())
	check := func(url string, reachable bool) {
		t.Helper()
		got := f.do("GET", url, "")
		_, dialled := n.take()
		if want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[reachable]; got.status != want || (dialled != nil) != reachable {
			t.Errorf("%s: %d %s after dialling %v", url, got.status, got.body, dialled)
		}
	}
	for i, tt := range cases {
		check(fmt.Sprint("http://h", i, ".wild.test"), tt.wildcard)
		check(fmt.Sprint("http://h", i, ".exact.test"), tt.exact)
	}
	f.do("GET", "http://unknown.wild.test", "").want(t, http.StatusBadGateway, "does not resolve")

	_, port, _ := net.SplitHostPort(f.Settings.Proxy)
	f.Reconfigure(endpointWith(`hosts = ["http://self.test:`+port+`"]`) + allowReads)
	check("http://self.test:"+port, false)
}

func TestUndeclaredHostsCostNoLookupAndFewCertificates(t *testing.T) {
	t.Parallel()
	f := newUpstream(t, setup{})
	n := &network{server: f.address()}
	f.Gateway = gatewaytest.StartWith(t, endpointWith(`hosts = ["api.test"]`)+allowReads, n.dialer())
	for i := range 32 {
		f.do("GET", fmt.Sprintf("https://h%d.test", i), "").want(t, http.StatusForbidden, "no endpoint declares")
	}
	f.dial().ask(f.connectTo("one-more.test:443")).want(t, http.StatusForbidden, `403 wirelatch denied this: no endpoint declares the host "one-more.test"`)
	f.do("GET", "https://h0.test", "").want(t, http.StatusForbidden)
	if resolved, dialled := n.take(); resolved != nil || dialled != nil {
		t.Errorf("resolved %v and dialled %v", resolved, dialled)
	}
	if got := strings.Count(f.AuditText(), "no endpoint declares"); got != 34 {
		t.Errorf("%d refusals are on record", got)
	}
}

func TestPassthrough(t *testing.T) {
	t.Parallel()
	connect := func(verdict string) string {
		return verdict + " \"pinned\" {\nendpoints = [endpoint.api]\nverbs = [\"connect\"]\n}\n"
	}
	f := start(t, setup{noCredential: true, attributes: "passthrough = true", rules: connect("hold")})
	pinned := f.client(2)
	roots := x509.NewCertPool()
	roots.AddCert(f.upstream.Certificate())
	pinned.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	done := inBackground(func() answer { return send(pinned, f.request("DELETE", "/anything", "body")) })
	hold := f.AwaitHold()
	wantParts(t, hold.Text+" "+hold.Effects[0], "CONNECT "+f.address()+" connect /**")
	f.Settle(hold, true, "")
	(<-done).want(t, http.StatusOK, "ok body")

	f.Reconfigure(f.prelude + connect("allow"))
	get := "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
	if got := f.tunnel("other.test").ask(get); got.err == nil {
		t.Error("another server name was passed through")
	}
	f.awaitAudit("TLS server name")
	plain := f.dial()
	plain.ask(f.connectTo(f.address())).want(t, http.StatusOK)
	if got := plain.ask(get); got.err == nil {
		t.Error("plain HTTP was passed through")
	}
	open := f.tunnel("")
	open.ask(get).want(t, http.StatusOK)

	f.Reconfigure(f.prelude + connect("deny"))
	if got := open.ask(get); got.err == nil {
		t.Error("the connection outlived its rule")
	}
	f.dial().ask(f.connectTo(f.address())).want(t, http.StatusForbidden, `403 wirelatch denied connect /** (rule "pinned")`)
	f.wantRequests(2)
}

func TestCorporateProxy(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			f := newUpstream(t, setup{})
			asked := make(chan string, 10)
			proxy := httptest.NewUnstartedServer(tunnelsTo(f.address(), asked))
			map[string]func(){"http": proxy.Start, "https": proxy.StartTLS}[scheme]()
			defer proxy.Close()
			// The test certificate is good for example.com and the names under it.
			n := &network{server: proxy.Listener.Addr().String(), names: map[string][]string{
				"proxy.example.com": {"10.0.0.1"}, "public.example.com": {"203.0.113.7"}, "private.example.com": {"10.0.0.5"},
			}}
			configWith := func(password string) string {
				return fmt.Sprintf("credential \"password\" \"corp\" {\nuser = \"ann\"\nsecret = file(%q)\n}\n", gatewaytest.File(t, password)) +
					endpointWith(fmt.Sprintf(`hosts = ["example.com", "*.example.com"]
					ca_file = %q
					upstream_proxy = "%s://proxy.example.com:3128"
					upstream_proxy_credential = credential.corp`, f.caFile(), scheme)) + allowReads
			}
			f.Gateway = gatewaytest.StartWith(t, configWith("open sesame"), n.dialer())

			f.do("GET", "https://example.com", "").want(t, http.StatusOK)
			f.do("GET", "https://public.example.com", "").want(t, http.StatusOK)
			f.do("GET", "https://private.example.com", "").want(t, http.StatusForbidden)
			f.do("GET", "https://unresolved.example.com", "").want(t, http.StatusBadGateway)
			_, dialled := n.take()
			if got := []string{<-asked, <-asked}; !slices.Equal(got, []string{"example.com:443", "203.0.113.7:443"}) || !slices.Equal(dialled, []string{"10.0.0.1:3128", "10.0.0.1:3128"}) {
				t.Errorf("dialled %v, and asked for %v", dialled, got)
			}
			f.Reconfigure(configWith("wrong password"))
			f.do("GET", "https://example.com", "").want(t, http.StatusBadGateway, "upstream proxy")
			f.awaitAudit("407")
		})
	}
}

// tunnelsTo is a proxy whose every tunnel leads to the one address.
func tunnelsTo(address string, asked chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic YW5uOm9wZW4gc2VzYW1l" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		asked <- r.Host
		upstream, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer upstream.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(conn, upstream) }()
		_, _ = io.Copy(upstream, conn)
	}
}
