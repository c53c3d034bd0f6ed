package agentenv

import (
	"net"
	"net/url"
	"slices"
)

// ForTool returns the variables that lead a tool's clients to a plain proxy at
// address, and make them trust the authorities in the file at bundle.
func ForTool(agent, token, address, bundle string) []string {
	direct := address
	if host, _, _ := net.SplitHostPort(address); host != "127.0.0.1" { // where an endpoint may be too
		direct = host
	}
	env := []string{"WIRELATCH_URL=http://" + address, tokenVariable + "=" + token, "NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	proxy := url.URL{Scheme: "http", User: url.UserPassword(agent, token), Host: address}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		env = append(env, name+"="+proxy.String())
	}
	for _, name := range bundleVariables {
		env = append(env, name+"="+bundle)
	}
	return env
}

// Bundle is this machine's roots, and the gateway's authority after them.
func Bundle(caPEM []byte) []byte { return slices.Concat(systemRoots(), []byte(gatewayMark), caPEM) }
