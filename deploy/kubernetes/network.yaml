# Every pod here may dial the gateway's two ports, and nothing may dial it. DNS is
# shut too: a resolver carries whatever a name spells to the owner of its domain.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-the-gateway
  namespace: wirelatch-agents
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: wirelatch }
          podSelector:
            matchLabels: { app.kubernetes.io/name: wirelatch }
      ports:
        - { protocol: TCP, port: 6432 }
        - { protocol: TCP, port: 6480 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
  namespace: wirelatch
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: wirelatch }
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: wirelatch-agents }
      ports:
        - { protocol: TCP, port: 6432 }
        - { protocol: TCP, port: 6480 }
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring } # where Prometheus runs
      ports:
        - { protocol: TCP, port: 6489 }
