credential "password" "db" {
  user   = "app"
  secret = file("password")
}

endpoint "postgres" "db" {
  address    = "%s"
  database   = "bench"
  credential = credential.db
}

allow "read" {
  endpoints = [endpoint.db]
  verbs     = ["@read"]
  targets   = ["public.*"]
}

allow "balances" {
  endpoints = [endpoint.db]
  verbs     = ["update"]
  targets   = ["public.pgbench_*"]
  require   = sql.has_where
}

allow "history" {
  endpoints = [endpoint.db]
  agents    = [agent.bench]
  verbs     = ["insert"]
  targets   = ["public.pgbench_history"]
}

hold "deletes" {
  endpoints = [endpoint.db]
  verbs     = ["delete"]
  require   = sql.has_where
}

hold "schema" {
  endpoints = [endpoint.db]
  verbs     = ["create", "alter"]
}

hold "whole-table-reads" {
  endpoints = [endpoint.db]
  verbs     = ["select"]
  targets   = ["public.pgbench_accounts"]
  when      = !sql.has_where && !sql.has_limit
}

hold "billing" {
  endpoints = [endpoint.db]
  verbs     = ["@read", "@write"]
  targets   = ["billing.*"]
}

deny "keys" {
  endpoints = [endpoint.db]
  targets   = ["*.api_keys", "*.*_secrets"]
}

deny "vault" {
  endpoints = [endpoint.db]
  targets   = ["vault.*"]
}

deny "ledger" {
  endpoints = [endpoint.db]
  verbs     = ["@write"]
  targets   = ["public.ledger*"]
}
