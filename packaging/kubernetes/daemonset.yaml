# One daemon on each node, sampling every Ruby on it. It needs an image with the static binary at
# /rbsample, and a token:
#   kubectl -n rbsample create secret generic rbsample --from-literal=token=$(openssl rand -hex 16)
---
apiVersion: v1
kind: Namespace
metadata:
  name: rbsample
  labels:
    pod-security.kubernetes.io/enforce: privileged  # for hostPID and SYS_PTRACE
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rbsample
  namespace: rbsample
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rbsample
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rbsample
    spec:
      hostPID: true
      automountServiceAccountToken: false
      tolerations:
        - operator: Exists  # or tainted nodes are left out
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64  # or arm64, to match the image
      containers:
        - name: rbsample
          image: registry.example/rbsample:0.1.0
          command: [/rbsample, daemon, --all, --dir=/window/files, --max-disk=500M]
          args:
            - --listen=0.0.0.0:7227
            - --token-file=/secret/token
            - --max-memory=192M  # three threads may load at once, within the limit below
            - --max-output=64M
          ports:
            - name: http
              containerPort: 7227
          # /healthz fails while the folder cannot be written, which a restart would not mend.
          livenessProbe:
            tcpSocket:
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          # No CPU limit: a daemon that is throttled during a stop keeps its target stopped.
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 1Gi
          securityContext:
            runAsUser: 0  # added capabilities reach no other user
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH, SYS_NICE, SETUID, SETGID, BPF, PERFMON]
            seccompProfile:
              type: RuntimeDefault
            # The default allows tracing only within itself. This field needs Kubernetes 1.30.
            appArmorProfile:
              type: Unconfined
          volumeMounts:
            - name: window
              mountPath: /window
            - name: secret
              mountPath: /secret
              readOnly: true
      volumes:
        # It outlasts a restart of the container. The rest of the limit is for saves by SIGUSR1.
        - name: window
          emptyDir:
            sizeLimit: 2Gi
        - name: secret
          secret:
            secretName: rbsample
            defaultMode: 256
