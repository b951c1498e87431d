# Turns an overlay into one RayJob, whose cluster is a copy of the overlay's. The rest is left out
# of the output, so that deleting the job does not delete MLflow.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rayjob.yaml
patches:
  - target: {kind: RayCluster}
    patch: |
      - op: add
        path: /spec/headGroupSpec/template/spec/volumes/-
        value: {name: study, configMap: {name: study}}
      - op: add
        path: /spec/headGroupSpec/template/spec/containers/0/volumeMounts/-
        value: {name: study, mountPath: /etc/posetune, readOnly: true}
  - target: {labelSelector: posetune/role!=study}
    patch: |
      kind: any
      metadata:
        name: any
        annotations: {config.kubernetes.io/local-config: "true"}
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
  - source: {kind: RayCluster, fieldPath: spec.headGroupSpec.template.spec.containers.0.image}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.submitterPodTemplate.spec.containers.0.image]
