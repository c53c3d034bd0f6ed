gateway {
  state_dir = "/var/lib/wirelatch/state" # the volume itself is root's
  postgres  = "0.0.0.0:6432"
  proxy     = "0.0.0.0:6480"
  monitor   = "0.0.0.0:6489"
  advertise = "gateway.wirelatch.svc"
}

agent "agent" {}

credential "password" "shop" {
  user   = "shop"
  secret = file("/run/secrets/wirelatch/db-password")
}

endpoint "postgres" "shop" {
  address    = "db.example.com:5432"
  database   = "shop"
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
