apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: study
  namespace: posetune
  labels: {posetune/role: study}
spec:
  entrypoint: python -m posetune run /etc/posetune/study.yaml
  runtimeEnvYAML: |
    env_vars: {RAY_JOB_STOP_WAIT_TIME_S: "60"}
  # Each retry gets a new cluster and runs the same command, which resumes the study.
  backoffLimit: 3
  activeDeadlineSeconds: 172800
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec: {}
  # KubeRay adds the command and Ray's token. Its default pod would be refused in this namespace.
  submitterPodTemplate:
    metadata:
      labels: {posetune/role: submitter}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: posetune
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
