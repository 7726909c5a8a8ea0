{{- if not .Values.s3.existingSecret }}
{{- $existingData := (lookup "v1" "Secret" .Release.Namespace (include "noiseprobe.s3SecretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "noiseprobe.metadata" (list . "s3") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  NOISEPROBE_S3_ACCESS_KEY: {{ $existingData.NOISEPROBE_S3_ACCESS_KEY | default (randAlphaNum 20 | b64enc) | quote }}
  NOISEPROBE_S3_SECRET_KEY: {{ $existingData.NOISEPROBE_S3_SECRET_KEY | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
