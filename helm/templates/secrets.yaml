{{- $wanted := list (list "keys" .Values.secrets.apiKeys "keys.yaml" "default: ") (list "ray" .Values.secrets.rayToken "auth_token" "") }}
{{- range $wanted }}
{{- if not (index . 1) }}
{{- $name := printf "%s-%s" $.Release.Name (index . 0) }}
{{- $new := printf "%s%s" (index . 3) (randAlphaNum 48) | b64enc }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
data:
  {{ index . 2 }}: {{ dig "data" (index . 2) $new (lookup "v1" "Secret" $.Release.Namespace $name) }}
{{- end }}
{{- end }}
