# Three nodes on ports 8750 to 8752, with PostgreSQL and S3, for trying a cluster on one machine.
# The first command is for a host that has AppArmor.
#   sudo cp deploy/profiles/cloche-node /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/cloche-node
#   export CLOCHE_API_KEY=$(openssl rand -hex 32) STORE_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
name: cloche

x-s3-key: &s3-key
  AWS_ACCESS_KEY_ID: cloche
  AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?set it to a random hexadecimal string}
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-image: &image
  build:
    context: ..
    dockerfile: deploy/Dockerfile

services:
  node:
    <<: *image
    deploy:
      replicas: 3
    ports: ["127.0.0.1:8750-8752:8750"]
    environment:
      <<: *s3-key
      CLOCHE_DATABASE_URL: postgresql://cloche:${STORE_PASSWORD}@postgres/cloche
      CLOCHE_BLOB_URL: s3://cloche?endpoint=http://s3:8333
      CLOCHE_API_KEY: ${CLOCHE_API_KEY:?set it to the key that clients will send}
      CLOCHE_MODEL:
      CLOCHE_MODEL_URL:
      CLOCHE_MODEL_KEY:
    # No capability and no root. docs/deployment.md says what the jail needs of each profile, and of /proc.
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges
      - seccomp=./profiles/seccomp.json
      - apparmor=cloche-node
      - systempaths=unconfined
    stop_grace_period: 2m
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: cloche
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=cloche]
      interval: 2s
      retries: 60
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for a key, so the others stay on loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false
      -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment: *s3-key
    volumes: ["s3:/data"]
    restart: unless-stopped

  bucket:
    <<: *image
    environment: *s3-key
    entrypoint:
      - python
      - -c
      - |
        import boto3, botocore.config
        patient = botocore.config.Config(retries={"mode": "standard", "max_attempts": 15})
        s3 = boto3.client("s3", endpoint_url="http://s3:8333", config=patient)
        if not s3.list_buckets()["Buckets"]:
            s3.create_bucket(Bucket="cloche")
    depends_on: [s3]

volumes:
  postgres:
  s3:
