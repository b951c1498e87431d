# POSETUNE_AUTOSCALE tells a study how far the cluster can grow: keep it equal to what follows.
- op: add
  path: /spec/headGroupSpec/template/spec/containers/0/env/-
  value:
    name: POSETUNE_AUTOSCALE
    # Set gpu_memory_gb to that of your GPUs. A T4, the smallest that torch supports well, has 16.
    value: '{"nodes": 8, "cpus": 7, "gpus": 1, "memory_gb": 24, "gpu_memory_gb": 16, "disk_gb": 250}'
- op: replace
  path: /spec/workerGroupSpecs/0/maxReplicas
  value: 8
# Seven CPUs fit on an eight-core machine, beside Kubernetes' own pods.
- op: add
  path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
  value:
    requests: {cpu: "7", memory: 24Gi, ephemeral-storage: 250Gi, nvidia.com/gpu: "1"}
    limits: {cpu: "7", memory: 24Gi, ephemeral-storage: 250Gi, nvidia.com/gpu: "1"}
- op: add
  path: /spec/workerGroupSpecs/0/template/spec/tolerations
  value:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
# The driver holds every label of the largest shipped study, beside a controller for each Train run.
- op: replace
  path: /spec/headGroupSpec/template/spec/containers/0/resources/requests/memory
  value: 32Gi
- op: replace
  path: /spec/headGroupSpec/template/spec/containers/0/resources/limits/memory
  value: 32Gi
