gateway {
  state_dir   = "/var/lib/wirelatch"
  postgres    = "0.0.0.0:6432"
  proxy       = "0.0.0.0:6480"
  advertise   = "gateway"
  plaintext   = true # the network is private to this host
  console     = "0.0.0.0:6488"
  console_url = "http://localhost:6488"
  monitor     = "127.0.0.1:6489"
}

agent "agent" {}

credential "password" "shop" {
  user   = "shop"
  secret = file("/run/secrets/db-password")
}

endpoint "postgres" "shop" {
  address    = "db:5432"
  database   = "shop"
  sslmode    = "disable"
  credential = credential.shop
}

allow "reads" {
  endpoints = [endpoint.shop]
  verbs     = ["@read"]
}

hold "row-changes" {
  endpoints = [endpoint.shop]
  verbs     = ["insert", "update", "delete"]
  require   = sql.has_where
}
