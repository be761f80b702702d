# Build deploy/Dockerfile and push it to a registry of yours.
image:
  repository: cloche
  tag: ""  # the chart's appVersion
  pullSecrets: []

# A Secret of yours whose keys become variables: CLOCHE_DATABASE_URL, CLOCHE_BLOB_URL and CLOCHE_API_KEY,
# and where needed AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and CLOCHE_MODEL_KEY.
secretName: cloche

# Other variables, such as CLOCHE_MODEL and CLOCHE_MODEL_URL.
env: {}

# The text of cloche.toml, for tenants and models.
config: ""

# How long a stopping node lets running work finish. Above CLOCHE_TIMEOUT_S, an upgrade cuts no cell short.
stopGraceSeconds: 240
# ... and how long it then has to store what is left.
storeSeconds: 120

replicas: 3  # when autoscaling is off
autoscaling:
  enabled: true
  minReplicas: 3
  maxReplicas: 20
  cpuPercent: 70
  memoryPercent: 70

maxUnavailable: 1

# A node admits sandboxes up to its memory limit, so the request must be the same.
resources:
  requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 10Gi}
  limits: {memory: 8Gi}

# The runtimes' defaults forbid the jail's namespaces and mounts, so put these from deploy/profiles on every node.
# seccomp.json goes to /var/lib/kubelet/seccomp/cloche/seccomp.json.
seccompProfile: {type: Localhost, localhostProfile: cloche/seccomp.json}
# cloche-node goes to /etc/apparmor.d, and must be loaded. Set this to null where nodes have no AppArmor.
appArmorProfile: {type: Localhost, localhostProfile: cloche-node}

service:
  type: ClusterIP
  port: 8750

serviceAccount:
  annotations: {}  # such as a role for the bucket

networkPolicy:
  enabled: true
  # Who may call the API. Add your ingress controller's namespace and Prometheus's.
  clients:
    - podSelector: {}
  # PostgreSQL, and https for S3, models and package indexes. Narrow it to their addresses, and add other ports.
  egress:
    - ports: [{port: 5432}, {port: 443}]

nodeSelector: {}
tolerations: []
