apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "cloche.metadata" . | nindent 2 }}
data:
  cloche.toml: {{ toJson .Values.config }}
