{{- if .Values.minio.enabled }}
{{- $componentArgs := list . "minio" }}
{{ include "noiseprobe.serverResources" (list . "minio" 9000 .Values.networkPolicy.minioFrom) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "noiseprobe.selectorLabels" $componentArgs | nindent 6 }}
  template:
    {{- include "noiseprobe.podTemplate" $componentArgs | nindent 4 }}
      containers:
        - name: minio
          image: {{ .Values.minio.image | quote }}
          # In single-drive mode, each top-level directory is a bucket.
          command: [sh, -c, 'mkdir -p /data/s3/{{ .Values.s3.bucket }} && exec minio server /data/s3 --address :9000']
          env:
            - {name: HOME, value: /tmp}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_CALLHOME_ENABLE, value: "off"}
            {{- range $variable, $key := dict "MINIO_ROOT_USER" "ACCESS_KEY" "MINIO_ROOT_PASSWORD" "SECRET_KEY" }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: {name: {{ include "noiseprobe.s3SecretName" $ }}, key: NOISEPROBE_S3_{{ $key }}}
            {{- end }}
          ports:
            - containerPort: 9000
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: 9000}
          resources: {{ toJson .Values.minio.resources }}
          {{- include "noiseprobe.containerSecurityContext" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}-minio}}
        - {name: tmp, emptyDir: {}}
{{- end }}
