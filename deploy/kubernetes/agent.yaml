# An example agent. Apply it last, with the gateway's address in it; see docs/deploy.md.
apiVersion: v1
kind: Pod
metadata:
  name: agent
  namespace: wirelatch-agents
spec:
  serviceAccountName: agent
  enableServiceLinks: false
  restartPolicy: Never
  # DNS is shut, so the gateway's name comes from /etc/hosts, and other lookups fail at once.
  hostAliases:
    - ip: GATEWAY_IP
      hostnames: [gateway.wirelatch.svc]
  dnsPolicy: None
  dnsConfig:
    nameservers: [127.0.0.1]
  securityContext:
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    seccompProfile: { type: RuntimeDefault }
  containers:
    # Put your agent's image and command here. This one has psql.
    - name: agent
      image: docker.io/library/postgres:17
      command: [psql, -c, "SELECT * FROM orders"]
      envFrom:
        - secretRef: { name: wirelatch-agent }
      resources:
        requests: { cpu: 100m, memory: 128Mi }
        limits: { memory: 1Gi }
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: wirelatch, mountPath: /etc/wirelatch-agent, readOnly: true }
  volumes:
    - name: wirelatch
      configMap: { name: wirelatch-agent }
