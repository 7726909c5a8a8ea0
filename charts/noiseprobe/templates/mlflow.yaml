{{- if .Values.mlflow.enabled }}
{{- $componentArgs := list . "mlflow" }}
{{- $hosts := list "localhost:*" "127.0.0.1:*" (printf "%s:5000" (include "noiseprobe.serviceHost" $componentArgs)) }}
{{- $origins := list }}
{{- range .Values.mlflow.extraHosts }}
{{- $hosts = append $hosts . }}
{{- $origins = append $origins (printf "https://%s" .) }}
{{- end }}
{{ include "noiseprobe.serverResources" (list . "mlflow" 5000 .Values.networkPolicy.mlflowFrom) }}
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
        - name: mlflow
          image: {{ include "noiseprobe.image" . | quote }}
          # Artifacts are on MLflow's own volume. With the store's credentials, its clients could read the private images.
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri=sqlite:////data/mlflow.db
            - --artifacts-destination=/data/artifacts
            - {{ printf "--allowed-hosts=%s" (join "," $hosts) | quote }}
            {{- with $origins }}
            - {{ printf "--cors-allowed-origins=%s" (join "," .) | quote }}
            {{- end }}
          env:
            - {name: HOME, value: /tmp}
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          ports:
            - containerPort: 5000
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources: {{ toJson .Values.mlflow.resources }}
          {{- include "noiseprobe.containerSecurityContext" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: {{ .Release.Name }}-mlflow}}
        - {name: tmp, emptyDir: {}}
{{- end }}
