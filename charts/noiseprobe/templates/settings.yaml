{{- $endpoint := printf "http://%s:9000" (include "noiseprobe.serviceHost" (list . "minio")) }}
{{- if not .Values.minio.enabled }}
{{- $endpoint = required "s3.endpoint is required when minio.enabled is false" .Values.s3.endpoint }}
{{- $_ := required "s3.existingSecret is required when minio.enabled is false" .Values.s3.existingSecret }}
{{- else if .Values.s3.endpoint }}
{{- fail "s3.endpoint is for an external service; set minio.enabled to false" }}
{{- end }}
{{- $trackingUri := printf "http://%s:5000" (include "noiseprobe.serviceHost" (list . "mlflow")) }}
{{- if not .Values.mlflow.enabled }}
{{- $trackingUri = required "mlflow.trackingUri is required when mlflow.enabled is false" .Values.mlflow.trackingUri }}
{{- else if .Values.mlflow.trackingUri }}
{{- fail "mlflow.trackingUri is for an external server; set mlflow.enabled to false" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "noiseprobe.selectorLabels" (list . "settings") | nindent 4 }}
data:
  NOISEPROBE_STORE: s3://{{ .Values.s3.bucket }}/store
  NOISEPROBE_S3_ENDPOINT: {{ $endpoint | quote }}
  NOISEPROBE_S3_REGION: {{ .Values.s3.region | quote }}
  MLFLOW_TRACKING_URI: {{ $trackingUri | quote }}
  # The platform file for `noiseprobe pipeline compile|upload --platform`.
  platform.yaml: |
    image: {{ include "noiseprobe.image" . | quote }}
    image_pull_secrets: {{ toJson .Values.image.pullSecrets }}
    config_map: {{ .Release.Name | quote }}
    {{- $secrets := deepCopy .Values.steps.extraSecrets }}
    {{- $s3SecretName := include "noiseprobe.s3SecretName" . }}
    {{- $keys := concat (list "NOISEPROBE_S3_ACCESS_KEY" "NOISEPROBE_S3_SECRET_KEY") (get $secrets $s3SecretName | default list) }}
    secrets: {{ set $secrets $s3SecretName $keys | toJson }}
    parallelism: {{ .Values.steps.parallelism }}
    retries: {{ .Values.steps.retries }}
    gpu:
      enabled: {{ .Values.gpu.enabled }}
      resource: {{ .Values.gpu.resource | quote }}
      finetune_count: {{ .Values.gpu.finetuneCount }}
      {{- if kindIs "map" .Values.gpu.nodeSelector }}
      node_selector: {{ toJson .Values.gpu.nodeSelector }}
      {{- end }}
      tolerations: {{ toJson .Values.gpu.tolerations }}
      shared_memory: {{ .Values.gpu.sharedMemory }}
      memory_request: {{ .Values.gpu.memoryRequest }}
