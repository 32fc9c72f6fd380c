{{- $ours := dict "matchLabels" (dict "app.kubernetes.io/instance" .Release.Name) }}
{{- $_ := set $ours "matchExpressions" (list (dict "key" "venire/role" "operator" "In" "values" (list "head" "models" "gateway" "copy"))) }}
# Whatever is not listed is denied. Only the download job, which sees no user data, stands outside this policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector: {{ toJson $ours }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {{ toJson $ours }}}]
    - ports: [{port: api}]
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Values.networkPolicy.operatorNamespace }}}}}]
      ports: [{port: 8265}, {port: 8000}]
  egress:
    - to: [{podSelector: {{ toJson $ours }}}]
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range .Values.networkPolicy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
