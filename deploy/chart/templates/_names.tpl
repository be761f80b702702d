{{- define "cloche.name" -}}
{{ ternary .Release.Name (printf "%s-cloche" .Release.Name) (contains "cloche" .Release.Name) }}
{{- end }}

{{- define "cloche.selector" -}}
app.kubernetes.io/name: cloche
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cloche.metadata" -}}
name: {{ include "cloche.name" . }}
labels:
  {{- include "cloche.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
