# One bridge on each node, with the kernel's sampler. It needs the secret that sidecar.yaml makes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flametap
data:
  flametap.conf: |
    match = ^(\S*/)?(dotnet|java|node|python3?)( |$)
    budget = 1%
    health-listen = 0.0.0.0:7118
    log-format = json
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flametap
spec:
  selector:
    matchLabels: {app: flametap}
  template:
    metadata:
      labels: {app: flametap}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: flametap
          image: flametap
          args: [serve, --config, /etc/flametap/flametap.conf, --label, "node=$(NODE)"]
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: FLAMETAP_TOKEN
              valueFrom:
                secretKeyRef: {name: flametap, key: token}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [PERFMON, IPC_LOCK, SYSLOG, SYS_PTRACE, DAC_OVERRIDE, KILL, CHOWN, FOWNER]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 288Mi}
          livenessProbe:
            httpGet: {path: /healthz, port: 7118}
          volumeMounts:
            - {name: settings, mountPath: /etc/flametap, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: flametap}
