# An agent that reads a PostgreSQL database, and changes rows once a person agrees.
# DDL, TRUNCATE and GRANT are denied, as no rule names them.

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

hold "shop-row-changes" {
  endpoints = [endpoint.shop]
  verbs     = ["insert", "update", "delete"]
  require   = sql.has_where
  timeout   = "10m"
}

test "a query runs" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "SELECT * FROM orders WHERE id = 7"
  verdict  = "allow"
}

test "an update waits" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "UPDATE orders SET status = 'sent' WHERE id = 7"
  verdict  = "hold"
}

test "an unbounded delete never runs" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "DELETE FROM orders"
  rule     = "shop-row-changes"
  verdict  = "deny"
}

test "a table cannot be dropped" {
  agent    = agent.coder
  endpoint = endpoint.shop
  sql      = "DROP TABLE orders"
  verdict  = "deny"
}
