profile: h100
workers:
  cpu: "16"
  memory: 128Gi
  nodeSelector: {kubernetes.io/arch: amd64}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
models:
  size: 200Gi
