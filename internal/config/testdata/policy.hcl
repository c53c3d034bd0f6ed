# The café's shop.
gateway {
  state_dir  = "state"
  proxy      = "127.0.0.1:7480"
  plaintext  = false
  audit_rate = 1000000
}

agent "coder" {}

credential "password" "shop" {
  user   = "app"
  secret = file("password")
}

endpoint "postgres" "shop" {
  address    = "db.internal:5432"
  sslmode    = "require"
  credential = credential.shop
}

endpoint "http" "api" {
  hosts = ["api.example.com"]
}

allow "read" {
  endpoints = [endpoint.shop]
  verbs     = ["@read"]
}

hold "order-changes" {
  endpoints = [endpoint.shop]
  agents    = [agent.coder]
  verbs     = ["update", "delete"]
  targets   = ["public.order*"]
  except    = ["public.order_archive"]
  when      = !effect.implied
  require   = sql.has_where
  timeout   = "5m"
}

deny "cards" {
  endpoints = [endpoint.shop]
  targets   = ["public.cards"]
  reason    = <<-EOT
    Ask the café's owner.
    It costs $5.
  EOT
}
