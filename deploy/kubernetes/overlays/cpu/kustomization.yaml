apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
images:
  # Set newName to where you pushed the image.
  - {name: posetune, newName: posetune, newTag: cpu}
patches:
  - path: workers.yaml
    target: {kind: RayCluster}
