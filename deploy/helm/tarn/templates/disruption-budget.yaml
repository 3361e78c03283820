{{- if include "tarn.isCluster" . }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tarn.name" . }}
  labels: {{- include "tarn.selector" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tarn.selector" . | nindent 6 }}
      app.kubernetes.io/component: storage
{{- end }}
