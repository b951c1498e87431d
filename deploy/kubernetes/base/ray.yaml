# KubeRay lets this account scale the cluster, so the workers have another.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ray-head
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ray-worker
automountServiceAccountToken: false
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: posetune
spec:
  # That of constraints.txt. KubeRay turns tokens on only for a version that it is told.
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: ray}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    # Long enough to keep a worker, and the inputs that it has fetched, from one stage to the next.
    idleTimeoutSeconds: 300
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {cpu: 500m, memory: 512Mi}
    securityContext: &unprivileged
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}

  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      # The head holds the driver and Ray Train's controllers, and trains nothing.
      num-cpus: "0"
      num-gpus: "0"
      dashboard-host: 0.0.0.0
      # Data moves through S3, so Ray need not take its usual 30% of the memory.
      object-store-memory: "500000000"
    template:
      metadata:
        labels: {posetune/role: ray-head}
        annotations:
          # A study survives the loss of a worker, but ends with its head.
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      spec:
        serviceAccountName: ray-head
        enableServiceLinks: false
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: posetune
            envFrom:
              - secretRef: {name: s3}
            env:
              - name: POSETUNE_STORAGE
                valueFrom:
                  configMapKeyRef: {name: storage, key: studies}
              - {name: POSETUNE_CACHE, value: /tmp/posetune-cache}
              - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
              - name: MLFLOW_TRACKING_USERNAME
                valueFrom:
                  secretKeyRef: {name: mlflow, key: username}
              - name: MLFLOW_TRACKING_PASSWORD
                valueFrom:
                  secretKeyRef: {name: mlflow, key: password}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
            startupProbe: &started
              httpGet: &health {path: /api/healthz, port: 52365}
              periodSeconds: 5
              timeoutSeconds: 5
              failureThreshold: 60
            readinessProbe:
              httpGet: {path: /api/gcs_healthz, port: 8265}
              timeoutSeconds: 5
              failureThreshold: 6
            # Slow to give up: a node that is busy training can be late to answer.
            livenessProbe: &alive {httpGet: *health, timeoutSeconds: 10, failureThreshold: 30}
            # Memory: the driver, and 0.6 GB for each Train run at once. docs/cluster.md has both.
            resources:
              requests: {cpu: "2", memory: 16Gi, ephemeral-storage: 20Gi}
              limits: {cpu: "4", memory: 16Gi, ephemeral-storage: 20Gi}
            securityContext: *unprivileged
            volumeMounts: &mounts
              - {name: shared-memory, mountPath: /dev/shm}
              - {name: scratch, mountPath: /tmp}
        volumes:
          - name: shared-memory
            emptyDir: {medium: Memory, sizeLimit: 1Gi}
          - name: scratch
            emptyDir: {}

  workerGroupSpecs:
    - groupName: workers
      minReplicas: 0
      maxReplicas: 0
      rayStartParams:
        object-store-memory: "500000000"
      template:
        metadata:
          labels: {posetune/role: ray-worker}
        spec:
          serviceAccountName: ray-worker
          enableServiceLinks: false
          securityContext: *user
          containers:
            - name: ray-worker
              image: posetune
              envFrom:
                - secretRef: {name: s3}
              env:
                - {name: POSETUNE_CACHE, value: /tmp/posetune-cache}
              startupProbe: *started
              readinessProbe: {httpGet: *health, timeoutSeconds: 5, failureThreshold: 6}
              livenessProbe: *alive
              securityContext: *unprivileged
              volumeMounts: *mounts
          volumes:
            # For NCCL and data loaders as well as Ray. What is used counts as the pod's memory.
            - name: shared-memory
              emptyDir: {medium: Memory, sizeLimit: 4Gi}
            - name: scratch
              emptyDir: {}
