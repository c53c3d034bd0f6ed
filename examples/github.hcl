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

allow "read" {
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
