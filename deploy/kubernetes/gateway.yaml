apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: wirelatch
spec:
  selector: { app.kubernetes.io/name: wirelatch }
  ports:
    - { name: postgres, port: 6432, targetPort: postgres }
    - { name: proxy, port: 6480, targetPort: proxy }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
  namespace: wirelatch
spec:
  replicas: 1 # more need shared state; see docs/replicas.md
  serviceName: gateway
  selector:
    matchLabels: { app.kubernetes.io/name: wirelatch }
  template:
    metadata:
      labels: { app.kubernetes.io/name: wirelatch }
    spec:
      serviceAccountName: gateway
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: wirelatch
          args: [serve]
          ports:
            - { name: postgres, containerPort: 6432 }
            - { name: proxy, containerPort: 6480 }
            - { name: monitor, containerPort: 6489 }
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: monitor }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: policy, mountPath: /etc/wirelatch, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/wirelatch, readOnly: true }
            - { name: state, mountPath: /var/lib/wirelatch }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: policy
          configMap: { name: policy }
        - name: secrets
          secret: { secretName: upstreams, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
