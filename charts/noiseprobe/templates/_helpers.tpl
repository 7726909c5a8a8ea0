{{- define "noiseprobe.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "noiseprobe.s3SecretName" -}}
{{ .Values.s3.existingSecret | default (printf "%s-s3" .Release.Name) }}
{{- end }}

{{/* The templates below take (list $ "component"). */}}

{{- define "noiseprobe.serviceHost" -}}
{{ (first .).Release.Name }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc.cluster.local
{{- end }}

{{- define "noiseprobe.selectorLabels" -}}
app.kubernetes.io/name: noiseprobe
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "noiseprobe.metadata" -}}
name: {{ (first .).Release.Name }}-{{ last . }}
labels:
  {{- include "noiseprobe.selectorLabels" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* A pod's metadata and the start of its spec. Step pods have no Istio sidecar, so a sidecar here would reject their connections. */}}
{{- define "noiseprobe.podTemplate" -}}
metadata:
  labels:
    {{- include "noiseprobe.selectorLabels" . | nindent 4 }}
    sidecar.istio.io/inject: "false"
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with (first .).Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ . | quote }}
    {{- end }}
  {{- end }}
{{- end }}

{{- define "noiseprobe.containerSecurityContext" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A server's volume, service and network policy. Takes (list $ "component" port peers). */}}
{{- define "noiseprobe.serverResources" -}}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $port := index . 2 }}
{{- $componentArgs := list $root $component }}
{{- $storage := (get $root.Values $component).storage -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $storage.className }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ $storage.size }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
spec:
  selector:
    {{- include "noiseprobe.selectorLabels" $componentArgs | nindent 4 }}
  ports:
    - {name: http, port: {{ $port }}}
{{- if $root.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "noiseprobe.metadata" $componentArgs | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "noiseprobe.selectorLabels" $componentArgs | nindent 6 }}
  # There is no egress rule, so all outbound connections are denied.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ $port }}
      from:
        - podSelector:
            matchLabels:
              noiseprobe/step: "true"
        {{- with index . 3 }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
