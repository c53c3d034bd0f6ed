# A coding agent on GitHub, with gh and git. It reads one organisation, works on
# its own branches and opens pull requests. A person approves merges and pushes
# to main. Replace acme with your organisation.

agent "coder" {}

credential "token" "github" {
  secret   = env("GITHUB_TOKEN")
  variable = "GITHUB_TOKEN"
}

endpoint "http" "api" {
  hosts      = ["api.github.com"]
  credential = credential.github
  graphql    = "/graphql"
}

endpoint "http" "git" {
  hosts      = ["github.com"]
  credential = credential.github
  git        = true
}

allow "github-reads" {
  endpoints = [endpoint.api]
  verbs     = ["get", "head"]
  targets   = ["/", "/user", "/rate_limit", "/repos/acme/**"]
}

# A query can walk from any root field to all that the token can see, so give
# the token only the repositories that the agent may read.
allow "queries" {
  endpoints = [endpoint.api]
  verbs     = ["query"]
}

allow "pull-requests" {
  endpoints = [endpoint.api]
  verbs     = ["mutation"]
  targets   = ["createPullRequest", "createIssue", "addComment", "markPullRequestReadyForReview"]
}

allow "pull-requests-by-rest" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  targets   = ["/repos/acme/*/pulls", "/repos/acme/*/issues", "/repos/acme/*/issues/*/comments"]
}

hold "merges" {
  endpoints = [endpoint.api]
  verbs     = ["mutation", "put"]
  targets   = ["mergePullRequest", "/repos/acme/*/pulls/*/merge"]
  reason    = "A merge changes main"
}

# GraphQL can show deploy keys too, so give the token no administration permission.
# accept: graphql-detour
deny "webhooks-and-keys" {
  endpoints = [endpoint.api]
  targets   = ["/repos/*/*/hooks/**", "/repos/*/*/keys/**", "/repos/*/*/secret-scanning/**"]
  reason    = "These hold other systems' secrets"
}

allow "fetch" {
  endpoints = [endpoint.git]
  verbs     = ["fetch"]
  targets   = ["acme/**"]
}

allow "own-branches" {
  endpoints = [endpoint.git]
  verbs     = ["push", "force-push", "delete-ref"]
  targets   = ["acme/*/refs/heads/agent/**"]
}

# No rule names force-push or delete-ref for main, so those are denied.
hold "main" {
  endpoints = [endpoint.git]
  verbs     = ["push"]
  targets   = ["acme/*/refs/heads/main"]
}

test "a repository can be read" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "GET /repos/acme/shop/pulls"
  verdict  = "allow"
}

test "another owner's cannot" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "GET /repos/other/shop"
  verdict  = "deny"
}

test "a GraphQL query runs" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "POST /graphql"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"query": "{ viewer { login } }"}
  JSON
  verdict  = "allow"
}

test "a pull request can be opened" {
  agent    = agent.coder
  endpoint = endpoint.api
  verb     = "mutation"
  target   = "createPullRequest"
  verdict  = "allow"
}

test "an issue can be opened" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "POST /repos/acme/shop/issues"
  verdict  = "allow"
}

test "a merge waits" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "PUT /repos/acme/shop/pulls/7/merge"
  verdict  = "hold"
}

test "webhooks stay hidden" {
  agent    = agent.coder
  endpoint = endpoint.api
  request  = "GET /repos/acme/shop/hooks"
  rule     = "webhooks-and-keys"
  verdict  = "deny"
}

test "a clone runs" {
  agent    = agent.coder
  endpoint = endpoint.git
  request  = "GET /acme/shop.git/info/refs?service=git-upload-pack"
  verdict  = "allow"
}

test "the agent's branches are its own" {
  agent    = agent.coder
  endpoint = endpoint.git
  verb     = "force-push"
  target   = "acme/shop/refs/heads/agent/fix"
  verdict  = "allow"
}

test "a push to main waits" {
  agent    = agent.coder
  endpoint = endpoint.git
  verb     = "push"
  target   = "acme/shop/refs/heads/main"
  verdict  = "hold"
}

test "main cannot be rewritten" {
  agent    = agent.coder
  endpoint = endpoint.git
  verb     = "force-push"
  target   = "acme/shop/refs/heads/main"
  verdict  = "deny"
}
