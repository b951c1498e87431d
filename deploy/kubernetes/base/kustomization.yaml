# Apply an overlay, not this: it lacks the workers' sizes. docs/kubernetes.md has the steps, and
# creates the Secrets and the ConfigMap that these manifests name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: posetune
resources:
  - namespace.yaml
  - network-policies.yaml
  - postgres.yaml
  - mlflow.yaml
  - ray.yaml
configMapGenerator:
  - name: mlflow-auth
    files: [mlflow-auth.ini]
