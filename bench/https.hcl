credential "token" "api" {
  secret   = file("token")
  variable = "API_TOKEN"
}

endpoint "http" "api" {
  hosts      = ["%s"]
  ca_file    = "api.pem"
  credential = credential.api
}

allow "read" {
  endpoints = [endpoint.api]
  verbs     = ["@read"]
}

allow "comments" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  targets   = ["/issues/*/comments"]
}

hold "issues" {
  endpoints = [endpoint.api]
  verbs     = ["post", "patch"]
  targets   = ["/issues", "/issues/*"]
}

hold "deletes" {
  endpoints = [endpoint.api]
  verbs     = ["delete"]
}

hold "exports" {
  endpoints = [endpoint.api]
  verbs     = ["get"]
  targets   = ["/files/**"]
  when      = effect.target == "/files/everything"
}

hold "billing" {
  endpoints = [endpoint.api]
  verbs     = ["@read", "@write"]
  targets   = ["/billing/**"]
}

deny "keys" {
  endpoints = [endpoint.api]
  targets   = ["/**/keys/**"]
}

deny "admin" {
  endpoints = [endpoint.api]
  targets   = ["/admin/**"]
}

deny "env-files" {
  endpoints = [endpoint.api]
  targets   = ["/files/**/*.env"]
}

deny "hooks" {
  endpoints = [endpoint.api]
  verbs     = ["@write"]
  targets   = ["/hooks/**"]
}
