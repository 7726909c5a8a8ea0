{{- define "noiseprobe.setupContainer" -}}
image: {{ include "noiseprobe.image" . | quote }}
env:
  - {name: HOME, value: /tmp}
  - {name: KF_PIPELINES_ENDPOINT, value: {{ .Values.kubeflow.host | quote }}}
  {{- if .Values.kubeflow.multiUser }}
  - {name: KF_PIPELINES_SA_TOKEN_PATH, value: /etc/kubeflow/token}
  {{- end }}
resources:
  requests: {cpu: 100m, memory: 256Mi}
{{ include "noiseprobe.containerSecurityContext" . }}
volumeMounts:
  - {name: settings, mountPath: /etc/noiseprobe}
  - {name: token, mountPath: /etc/kubeflow}
  - {name: tmp, mountPath: /tmp}
{{- end }}

{{- if .Values.kubeflow.setup }}
{{- $componentArgs := list . "setup" }}
{{- $namespaceArgs := ternary (list (printf "--namespace=%s" .Release.Namespace)) (list) .Values.kubeflow.multiUser }}
{{- $scheduleArgs := list "--remove" }}
{{- with .Values.schedule }}
{{- if .enabled }}
{{- $scheduleArgs = list (printf "--cron=%s" .cron) (printf "--param=models=%s" .models) (printf "--param=settings=%s" (toJson .settings)) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
automountServiceAccountToken: false
{{- if .Values.kubeflow.multiUser }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
rules:
  - apiGroups: [pipelines.kubeflow.org]
    resources: [pipelines, pipelines/versions, experiments]
    verbs: [get, list, create]
  - apiGroups: [pipelines.kubeflow.org]
    resources: [jobs]  # recurring runs
    verbs: [list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-setup}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-setup, namespace: {{ .Release.Namespace }}}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "noiseprobe.podTemplate" $componentArgs | nindent 4 }}
      restartPolicy: Never
      serviceAccountName: {{ .Release.Name }}-setup
      initContainers:
        - name: upload
          command: {{ concat (list "noiseprobe" "pipeline" "upload" "--platform=/etc/noiseprobe/platform.yaml") $namespaceArgs | toJson }}
          {{- include "noiseprobe.setupContainer" . | nindent 10 }}
      containers:
        - name: schedule
          command: {{ concat (list "noiseprobe" "pipeline" "schedule") $namespaceArgs $scheduleArgs | toJson }}
          {{- include "noiseprobe.setupContainer" . | nindent 10 }}
      volumes:
        - {name: settings, configMap: {name: {{ .Release.Name }}}}
        - {name: tmp, emptyDir: {}}
        - name: token  # valid only for Kubeflow Pipelines, not for the Kubernetes API
          projected:
            sources:
              - serviceAccountToken: {audience: pipelines.kubeflow.org, path: token, expirationSeconds: 600}
{{- end }}
