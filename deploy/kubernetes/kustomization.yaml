# The gateway, and a namespace in which agents reach nothing else. See docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespaces.yaml
  - network.yaml
  - gateway.yaml

images:
  - name: wirelatch
    newName: registry.example.com/wirelatch
    newTag: v0.1.0

configMapGenerator:
  - name: policy
    namespace: wirelatch
    files: [wirelatch.hcl]
    options:
      disableNameSuffixHash: true # the gateway reloads it, and keeps its connections
