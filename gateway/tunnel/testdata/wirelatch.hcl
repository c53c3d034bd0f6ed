gateway {
  wireguard {
    advertise = "203.0.113.1"
    # PATH_MTU
  }
}

agent "coder" {}
agent "other" {}

credential "password" "shop" {
  user   = "app"
  secret = file("password")
}
endpoint "postgres" "shop" {
  address    = "db.test:DB_PORT"
  database   = "DB_NAME"
  sslmode    = "disable"
  credential = credential.shop
}

credential "token" "api" {
  secret   = file("token")
  variable = "API_TOKEN"
}
endpoint "http" "api" {
  hosts      = ["api.test"]
  ca_file    = "upstream.pem"
  credential = credential.api
}
endpoint "http" "open" {
  hosts   = ["http://plain.test", "*.wild.test", "203.0.113.1", "[2001:db8::1]"]
  ca_file = "upstream.pem"
}
endpoint "http" "pinned" {
  hosts       = ["pinned.test"]
  passthrough = true
}
endpoint "http" "closed" {
  hosts       = ["closed.test"]
  passthrough = true
}

credential "token" "prod" { secret = file("cluster-token") }
endpoint "kubernetes" "prod" {
  server     = "CLUSTER_URL"
  ca_file    = "CLUSTER_CA"
  namespace  = "NAMESPACE"
  credential = credential.prod
}

allow "read" {
  endpoints = [endpoint.shop, endpoint.api, endpoint.open, endpoint.prod]
  verbs     = ["@read"]
}
allow "upload" {
  endpoints = [endpoint.api]
  verbs     = ["post"]
  targets   = ["/digest"]
}
allow "pinned" {
  endpoints = [endpoint.pinned]
  verbs     = ["connect"]
}
