credential "token" "api" {
  secret   = file("token")
  variable = "API_TOKEN"
}

endpoint "http" "api" {
  hosts      = ["%s"]
  ca_file    = "api.pem"
  credential = credential.api
  graphql    = "/graphql"
  mcp        = "/mcp"
}

allow "read" {
  endpoints = [endpoint.api]
  verbs     = ["@read"]
}

allow "streams" {
  endpoints = [endpoint.api]
  verbs     = ["post", "connect"]
  targets   = ["/shop.Echo/*", "/completions", "/live"]
}

allow "search" {
  endpoints = [endpoint.api]
  verbs     = ["call"]
  targets   = ["search"]
  require   = mcp.arguments.limit <= 100
}

hold "changes" {
  endpoints = [endpoint.api]
  verbs     = ["mutation"]
}

deny "admin" {
  endpoints = [endpoint.api]
  targets   = ["/admin/**"]
}
