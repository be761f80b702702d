# It has no role: cloche never calls Kubernetes.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cloche.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
