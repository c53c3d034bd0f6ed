# An agent that reads the whole cluster, works freely in the namespace dev, and
# needs a person for anything that could hurt elsewhere.

agent "coder" {}

endpoint "kubernetes" "prod" {
  kubeconfig = "~/.kube/config"
  context    = "prod"
  namespace  = "dev"
}

# Secrets are left out, as no target here spells them out.
allow "read" {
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
