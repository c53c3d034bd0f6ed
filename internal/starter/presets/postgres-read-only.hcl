# An agent that reads a PostgreSQL database, all but one table. As no rule lets it
# write, the server keeps its sessions read-only too.

agent "coder" {}

credential "password" "shop" {
  user   = "app"
  secret = env("SHOP_DB_PASSWORD")
}

endpoint "postgres" "shop" {
  address    = "db.internal:5432"
  database   = "shop"
  credential = credential.shop
}

allow "shop-reads" {
  endpoints = [endpoint.shop]
  verbs     = ["@read"]
}

deny "api-keys" {
  endpoints = [endpoint.shop]
  targets   = ["public.api_keys"]
  reason    = "This table holds other systems' secrets"
}

test "a query runs" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "SELECT status, count(*) FROM orders GROUP BY 1"
  verdict  = "allow"
}

test "a write inside a query is denied" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone"
  verdict  = "deny"
}

test "the keys stay hidden" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "SELECT * FROM orders JOIN api_keys USING (id)"
  rule     = "api-keys"
  verdict  = "deny"
}

test "password hashes stay hidden" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "SELECT * FROM pg_authid"
  verdict  = "deny"
}
