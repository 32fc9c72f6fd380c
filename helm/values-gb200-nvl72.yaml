profile: gb200-nvl72
workers:
  cpu: "96"
  memory: 640Gi
  nodeSelector: {kubernetes.io/arch: arm64}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
models:
  size: 700Gi
