profile: consumer-24gb
workers:
  cpu: "8"
  memory: 48Gi
  nodeSelector: {kubernetes.io/arch: amd64}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
models:
  size: 60Gi
