{{- $leaveSeconds := 5 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "cloche.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    # A new node is ready before an old one passes its containers on.
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "cloche.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "cloche.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ .Values.config | sha256sum | quote }}
    spec:
      serviceAccountName: {{ include "cloche.name" . }}
      automountServiceAccountToken: false
      # They would arrive as CLOCHE_* variables.
      enableServiceLinks: false
      # Kubernetes gives an unmasked /proc only to a pod with a user namespace of its own.
      hostUsers: false
      terminationGracePeriodSeconds: {{ add $leaveSeconds .Values.stopGraceSeconds .Values.storeSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "cloche.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
      containers:
        - name: cloche
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve, --host, 0.0.0.0]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            procMount: Unmasked
            seccompProfile: {{ toJson .Values.seccompProfile }}
            appArmorProfile: {{ toJson .Values.appArmorProfile }}
          ports:
            - {name: http, containerPort: 8750}
            - {name: nodes, containerPort: 8751}
          envFrom:
            - secretRef: {name: {{ .Values.secretName | quote }}}
          env:
            {{- /* Named one by one, so that a pod without them does not start as a machine of its own. */}}
            {{- range list "CLOCHE_DATABASE_URL" "CLOCHE_BLOB_URL" "CLOCHE_API_KEY" }}
            - name: {{ . }}
              valueFrom: {secretKeyRef: {name: {{ $.Values.secretName | quote }}, key: {{ . }}}}
            {{- end }}
            - name: CLOCHE_NODE_HOST
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: CLOCHE_NODE_PORT, value: "8751"}
            - {name: CLOCHE_STOP_GRACE_S, value: {{ .Values.stopGraceSeconds | quote }}}
            {{- range $name, $value := .Values.env }}
            {{- /* Helm would print a large number as 1e+06. */}}
            - {name: {{ $name | quote }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Slow to fail, so that through a short outage of the database callers get a 503 and not a refused connection.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /healthz: a restart would not bring the database back, and would cost the variables not yet stored.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Time for the Service to stop sending requests.
            preStop: {sleep: {seconds: {{ $leaveSeconds }}}}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: home, mountPath: /var/lib/cloche}
            - {name: config, mountPath: /var/lib/cloche/cloche.toml, subPath: cloche.toml}
      volumes:
        # Only files on their way to the bucket. Nothing that lasts is here.
        - {name: home, emptyDir: {}}
        - {name: config, configMap: {name: {{ include "cloche.name" . }}}}
