# A .NET service with Flametap beside it, and no privileges.
#
#   kubectl create secret generic flametap --from-literal=token="$(head -c 24 /dev/urandom | base64)"
#   kubectl apply -f sidecar.yaml && kubectl port-forward pod/shop 7117
apiVersion: v1
kind: ConfigMap
metadata:
  name: flametap-sidecar
data:
  flametap.conf: |
    match = ^(\S*/)?dotnet( |$)
    requests = yes
    budget = 2%
    memory = 96MB
    health-listen = 0.0.0.0:7118
    log-format = json
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true
  # Both must be the same user.
  securityContext:
    runAsNonRoot: true
    runAsUser: 1654
    runAsGroup: 1654
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: shop
      image: shop
    - name: flametap
      image: flametap
      args: [serve, --config, /etc/flametap/flametap.conf]
      env:
        - name: FLAMETAP_TOKEN
          valueFrom:
            secretKeyRef: {name: flametap, key: token}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        requests: {cpu: 20m, memory: 48Mi}
        limits: {memory: 128Mi}
      # No readiness probe: a profiler must not take its service out of use.
      livenessProbe:
        httpGet: {path: /healthz, port: 7118}
      volumeMounts:
        - {name: settings, mountPath: /etc/flametap, readOnly: true}
  volumes:
    - name: settings
      configMap: {name: flametap-sidecar}
