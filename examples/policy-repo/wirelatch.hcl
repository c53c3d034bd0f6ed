agent "coder" {}

endpoint "http" "tracker" {
  hosts = ["tracker.example.com"]
}

allow "read" {
  endpoints = [endpoint.tracker]
  verbs     = ["@read"]
}

hold "issues" {
  endpoints = [endpoint.tracker]
  verbs     = ["post"]
  targets   = ["/issues"]
}

test "reading is free" {
  request = "GET /issues"
  verdict = "allow"
}

test "a new issue waits for a person" {
  request = "POST /issues"
  verdict = "hold"
}
