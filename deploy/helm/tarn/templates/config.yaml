# A Secret, as settings may hold keys.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tarn.name" . }}-config
  labels: {{- include "tarn.selector" . | nindent 4 }}
stringData:
  server.yaml: |
    {{- include "tarn.settings" . | nindent 4 }}
