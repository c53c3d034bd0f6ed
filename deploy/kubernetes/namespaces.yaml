apiVersion: v1
kind: Namespace
metadata:
  name: wirelatch
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Enforcing also keeps out a pod on the host's network, which no NetworkPolicy would bind.
apiVersion: v1
kind: Namespace
metadata:
  name: wirelatch-agents
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
  namespace: wirelatch
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
  namespace: wirelatch-agents
automountServiceAccountToken: false
