# One of the files in profiles/, which `venire serve` reads too. values-PROFILE.yaml adds what Kubernetes needs for it.
profile: cpu
# Keys of a fleet.yaml, which replace the profile's.
fleet: {}

image:
  repository: venire  # built from Dockerfile.gpu
  tag: 0.1.0
  pullPolicy: IfNotPresent
  pullSecrets: []

workers:
  cpu: "8"
  memory: 24Gi
  nodeSelector: {}
  tolerations: []

models:
  existingClaim: ""
  size: 20Gi
  storageClass: ""  # every Ray pod mounts it, so it must offer ReadWriteMany
  # `download` runs a job that may reach the internet. `copy` keeps a pod to copy a hub cache into.
  fill: none
  hubTokenSecret: ""  # with the key `token`, for gated models

state:
  existingClaim: ""
  size: 20Gi
  storageClass: ""

# Made at the first install unless they are named here.
secrets:
  apiKeys: ""   # with the key `keys.yaml`, a `name: key` a line
  rayToken: ""  # with the key `auth_token`

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  operatorNamespace: default  # where KubeRay's operator runs
  extraEgress: []             # rules for seats that are allowed outside the fleet

dashboard: false  # a ConfigMap that Grafana's sidecar picks up
