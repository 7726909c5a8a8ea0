# Install into the namespace where pipeline runs execute: a profile's namespace on a multi-user Kubeflow,
# otherwise the namespace of Kubeflow itself.

image:
  # Built from docker/Dockerfile and pushed to your registry. It runs the steps, MLflow and the setup job.
  repository: noiseprobe
  tag: ""  # defaults to the chart's appVersion
  pullSecrets: []

kubeflow:
  # Whether a job uploads the pipelines and sets the schedule, after each install, upgrade and rollback.
  setup: true
  host: http://ml-pipeline.kubeflow.svc.cluster.local:8888
  multiUser: true

schedule:
  enabled: true
  cron: "0 2 * * *"
  models: "*"  # a glob pattern for the names of registered models
  settings: {}  # audit settings, such as {policy: {max_auc: 0.55}}

steps:
  parallelism: 4  # the maximum number of GPU pods in one invert or generate loop
  retries: 2
  # Additional secrets for the steps. Each key becomes an environment variable: {my-secret: [HF_TOKEN]}
  extraSecrets: {}

gpu:
  enabled: true  # false runs the GPU steps on CPU nodes
  resource: nvidia.com/gpu
  finetuneCount: 1
  # null selects the nodes that NVIDIA's GPU Operator labels with nvidia.com/gpu.present. {} allows any node.
  nodeSelector: null
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  sharedMemory: 8Gi
  memoryRequest: 16Gi

s3:
  bucket: noiseprobe  # contains the store under the prefix `store`; the bundled MinIO creates it
  region: us-east-1
  endpoint: ""  # the URL of an external service; requires minio.enabled: false
  # A secret with NOISEPROBE_S3_ACCESS_KEY and NOISEPROBE_S3_SECRET_KEY. If empty, the chart generates random ones.
  existingSecret: ""

minio:
  enabled: true
  image: minio/minio:RELEASE.2025-01-20T14-49-07Z
  storage: {size: 200Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 1Gi}

mlflow:
  enabled: true
  trackingUri: ""  # the URL of an external server; requires mlflow.enabled: false
  # The host names of an ingress for MLflow, which returns 403 for an unknown Host header.
  extraHosts: []
  storage: {size: 100Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 1Gi}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may connect in addition to the steps. The bundled MLflow has no authentication.
  minioFrom: []
  mlflowFrom: []
