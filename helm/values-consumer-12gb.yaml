profile: consumer-12gb
workers:
  cpu: "8"
  memory: 32Gi
  nodeSelector: {kubernetes.io/arch: amd64}
  tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
models:
  size: 30Gi
