# Nothing may connect to a pod but what is listed here. Connections out are left open, except the
# database's, because the addresses of S3 and of the Kubernetes API differ from site to site.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-nodes
spec:
  podSelector:
    matchExpressions: &nodes
      - {key: posetune/role, operator: In, values: [ray-head, ray-worker]}
  policyTypes: [Ingress]
  ingress:
    # Ray's workers, gloo and NCCL choose their ports as they start.
    - from:
        - podSelector:
            matchExpressions: *nodes
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-jobs
spec:
  podSelector:
    matchLabels: {posetune/role: ray-head}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {posetune/role: submitter}
        # The operator asks the head how a RayJob is doing.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports:
        - port: 8265
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mlflow
spec:
  podSelector:
    matchLabels: {posetune/role: mlflow}
  policyTypes: [Ingress]
  ingress:
    # Only a study's driver writes to MLflow, and it runs on the head.
    - from:
        - podSelector:
            matchLabels: {posetune/role: ray-head}
      ports:
        - port: 5000
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: postgres
spec:
  podSelector:
    matchLabels: {posetune/role: postgres}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {posetune/role: mlflow}
      ports:
        - port: 5432
