{{- define "tarn.name" -}}
{{- if contains "tarn" .Release.Name }}{{ .Release.Name | trunc 44 | trimSuffix "-" }}
{{- else }}{{ printf "%s-tarn" .Release.Name | trunc 44 | trimSuffix "-" }}{{ end }}
{{- end }}

{{- define "tarn.selector" -}}
app.kubernetes.io/name: tarn
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* server.yaml. Later layers win, also with false or an empty text. */}}
{{- define "tarn.settings" -}}
{{- $host := printf "${POD_NAME}.%s-nodes.%s.svc.%s" (include "tarn.name" .) .Release.Namespace .Values.clusterDomain }}
{{- $settings := dict
      "data.dir" "/var/lib/tarn/data"
      "bind.listeners" "CLIENT://0.0.0.0:9123"
      "advertised.listeners" (printf "CLIENT://%s:9123" $host)
      "http.listener" "0.0.0.0:9124" }}
{{- $service := printf "%s.%s" (include "tarn.name" .) .Release.Namespace }}
{{- $names := list (include "tarn.name" .) $service (printf "%s.svc" $service) (printf "%s.svc.%s" $service .Values.clusterDomain) }}
{{- $_ := set $settings "http.allowed-hosts" (join "," $names) }}
{{- with .Values.etcd.endpoints }}{{ $_ := set $settings "cluster.etcd.endpoints" (join "," .) }}{{ end }}
{{- range $layer := list .Values.fluss.configurationOverrides .Values.configurationOverrides }}
{{- range $key, $value := $layer }}{{ $_ := set $settings $key $value }}{{ end }}
{{- end }}
{{- if hasKey $settings "cluster.etcd.endpoints" }}
{{- if not (hasKey $settings "remote.data.dir") }}
{{- fail "a cluster needs remote.data.dir in configurationOverrides" }}
{{- end }}
{{- if not (hasKey $settings "cluster.listener") }}
{{- $_ := set $settings "cluster.listener" "${POD_IP}:9125" }}
{{- end }}
{{- else if or (gt (int .Values.replicas) 1) (gt (int .Values.tieringWorkers) 0) }}
{{- fail "more than one node needs etcd.endpoints" }}
{{- end }}
{{- toYaml $settings }}
{{- end }}

{{/* Not empty in a cluster. */}}
{{- define "tarn.isCluster" -}}
{{- if hasKey (include "tarn.settings" . | fromYaml) "cluster.etcd.endpoints" }}true{{ end }}
{{- end }}

{{/* Each variable once, in the order of its first mention, with its last value. */}}
{{- define "tarn.env" -}}
{{- $names := list }}
{{- $variables := dict }}
{{- range $holder := list .Values.fluss.coordinator .Values.fluss.tablet .Values }}
{{- range $holder.extraEnv }}
{{- $names = append $names .name }}
{{- $_ := set $variables .name . }}
{{- end }}
{{- end }}
- name: POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- range uniq $names }}
- {{ get $variables . | toJson }}
{{- end }}
{{- end }}

{{- define "tarn.envFrom" -}}
{{- $sources := list }}
{{- range $holder := list .Values.fluss.coordinator .Values.fluss.tablet .Values }}
{{- range $holder.envFrom }}{{ $sources = append $sources . }}{{ end }}
{{- end }}
{{- uniq $sources | toJson }}
{{- end }}
