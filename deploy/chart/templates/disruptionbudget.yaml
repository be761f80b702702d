apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "cloche.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "cloche.selector" . | nindent 6 }}
