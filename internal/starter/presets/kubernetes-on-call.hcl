# An agent that reads the whole cluster, works freely in the namespace dev, and
# needs a person for anything that could hurt elsewhere.

agent "coder" {}

endpoint "kubernetes" "prod" {
  kubeconfig = "~/.kube/config"
  context    = "prod"
  namespace  = "dev"
}

# Secrets are left out, as no target here spells them out.
allow "cluster-reads" {
  endpoints = [endpoint.prod]
  verbs     = ["@read"]
}

allow "work-in-dev" {
  endpoints = [endpoint.prod]
  verbs     = ["@write"]
  targets   = ["dev/**"]
}

hold "production-changes" {
  endpoints = [endpoint.prod]
  verbs     = ["@write"]
  targets   = ["shop/deployments/**", "shop/configmaps/*", "shop/pods/*"]
}

hold "sessions" {
  endpoints = [endpoint.prod]
  verbs     = ["exec", "attach", "portforward"]
  targets   = ["dev/pods/*", "shop/pods/*"]
}

deny "access-control" {
  endpoints = [endpoint.prod]
  verbs     = ["@write"]
  when      = k8s.group == "rbac.authorization.k8s.io"
  reason    = "Roles are changed by the platform team"
}

deny "privileged" {
  endpoints = [endpoint.prod]
  verbs     = ["@write"]
  when      = k8s.containers_known && anytrue(k8s.containers[*].securityContext.privileged)
  reason    = "Containers run unprivileged"
}

# A patch shows only part of a container, so a person judges it.
hold "container-patches" {
  endpoints = [endpoint.prod]
  verbs     = ["@write"]
  targets   = ["dev/**"]
  when      = !k8s.containers_known
}

test "logs can be read" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "GET /api/v1/namespaces/shop/pods/web/log"
  verdict  = "allow"
}

test "secrets cannot" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "GET /api/v1/secrets"
  verdict  = "deny"
}

test "a pod in dev can be deleted" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "DELETE /api/v1/namespaces/dev/pods/web"
  verdict  = "allow"
}

test "one in production waits" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "DELETE /api/v1/namespaces/shop/pods/web"
  verdict  = "hold"
}

test "a shell waits" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "POST /api/v1/namespaces/shop/pods/web/exec?command=sh"
  verdict  = "hold"
}

test "roles cannot be changed" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "DELETE /apis/rbac.authorization.k8s.io/v1/namespaces/dev/roles/admin"
  rule     = "access-control"
  verdict  = "deny"
}

test "a privileged pod is denied" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "POST /api/v1/namespaces/dev/pods"
  headers  = ["Content-Type: application/json"]
  body     = <<-JSON
    {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "x"}, "spec": {"containers": [{"name": "c", "securityContext": {"privileged": true}}]}}
  JSON
  rule     = "privileged"
  verdict  = "deny"
}

test "a patch to a container waits" {
  agent    = agent.coder
  endpoint = endpoint.prod
  request  = "PATCH /api/v1/namespaces/dev/pods/web"
  headers  = ["Content-Type: application/strategic-merge-patch+json"]
  body     = <<-JSON
    {"spec": {"containers": [{"name": "c", "image": "web:2"}]}}
  JSON
  rule     = "container-patches"
  verdict  = "hold"
}
