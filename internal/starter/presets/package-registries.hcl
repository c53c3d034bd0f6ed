# An agent that installs from npm, PyPI and crates.io, and publishes nothing. It can
# install any public package. The Go proxy is left out: it fetches from whatever host
# a module's path names, which would let an agent send data there.

agent "coder" {}

endpoint "http" "npm" { hosts = ["registry.npmjs.org"] }
endpoint "http" "pypi" { hosts = ["pypi.org", "files.pythonhosted.org"] }
endpoint "http" "crates" { hosts = ["index.crates.io", "static.crates.io"] }

allow "downloads" {
  endpoints = [endpoint.npm, endpoint.pypi, endpoint.crates]
  verbs     = ["get", "head"]
}

allow "npm-audit" {
  endpoints = [endpoint.npm]
  verbs     = ["post"]
  targets   = ["/-/npm/v1/security/advisories/bulk"]
}

test "a scoped package can be installed" {
  agent    = agent.coder
  endpoint = endpoint.npm
  request  = "GET /@types%2fnode"
  verdict  = "allow"
}

test "npm audit runs" {
  agent    = agent.coder
  endpoint = endpoint.npm
  request  = "POST /-/npm/v1/security/advisories/bulk"
  verdict  = "allow"
}

test "nothing can be published" {
  agent    = agent.coder
  endpoint = endpoint.npm
  request  = "PUT /left-pad"
  verdict  = "deny"
}

test "PyPI's index can be read" {
  agent    = agent.coder
  endpoint = endpoint.pypi
  request  = "GET https://pypi.org/simple/requests/"
  verdict  = "allow"
}

test "a crate can be downloaded" {
  agent    = agent.coder
  endpoint = endpoint.crates
  request  = "GET https://static.crates.io/crates/serde/1.0.200/download"
  verdict  = "allow"
}
