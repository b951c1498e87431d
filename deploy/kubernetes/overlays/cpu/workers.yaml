# POSETUNE_AUTOSCALE tells a study how far the cluster can grow: keep it equal to what follows.
- op: add
  path: /spec/headGroupSpec/template/spec/containers/0/env/-
  value:
    name: POSETUNE_AUTOSCALE
    value: '{"nodes": 4, "cpus": 3, "gpus": 0, "memory_gb": 12, "disk_gb": 20}'
- op: replace
  path: /spec/workerGroupSpecs/0/maxReplicas
  value: 4
# Three CPUs fit on a four-core machine, beside Kubernetes' own pods.
- op: add
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
  value:
    requests: {cpu: "3", memory: 12Gi, ephemeral-storage: 20Gi}
    limits: {cpu: "3", memory: 12Gi, ephemeral-storage: 20Gi}
