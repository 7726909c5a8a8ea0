# MinIO and MLflow on this machine, for the command line and kfp.local:
#   export AWS_ACCESS_KEY_ID=$(openssl rand -hex 8) AWS_SECRET_ACCESS_KEY=$(openssl rand -hex 20)
#   docker compose -f docker/compose.yaml up --detach --wait
#   export AWS_ENDPOINT_URL=http://127.0.0.1:9000 NOISEPROBE_STORE=s3://noiseprobe/store
#   export MLFLOW_TRACKING_URI=http://127.0.0.1:5000
name: noiseprobe

services:
  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: [sh, -c, "mkdir -p /data/s3/noiseprobe && exec minio server /data/s3 --address :9000"]
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:?set an access key}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:?set a secret key of at least 8 characters}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

  mlflow:
    image: noiseprobe:0.2.0-cpu
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {FLAVOR: cpu}
    entrypoint:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=1
      - --backend-store-uri=sqlite:////data/mlflow.db
      - --artifacts-destination=/data/artifacts
    environment:
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      retries: 24
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/data"]

volumes:
  minio:
  mlflow:
