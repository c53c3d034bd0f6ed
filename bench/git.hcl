credential "token" "api" {
  secret   = file("token")
  variable = "API_TOKEN"
}

endpoint "http" "api" {
  hosts      = ["%s"]
  ca_file    = "api.pem"
  credential = credential.api
  git        = true
}

allow "read" {
  endpoints = [endpoint.api]
  verbs     = ["@read"]
}

allow "branches" {
  endpoints = [endpoint.api]
  verbs     = ["push"]
  targets   = ["acme/shop/refs/heads/agent/*"]
}

hold "changes" {
  endpoints = [endpoint.api]
  verbs     = ["force-push", "delete-ref"]
}

deny "admin" {
  endpoints = [endpoint.api]
  targets   = ["/admin/**"]
}
