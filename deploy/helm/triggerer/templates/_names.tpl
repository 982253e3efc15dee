{{/*
Names and labels. A template for one component takes (dict "root" $ "component" NAME). One for a role also
takes "role", that role's values.
*/}}

{{- define "triggerer.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A StatefulSet's name may have 52 characters, and ours ends in "-postgresql". */}}
{{- define "triggerer.fullname" -}}
{{- $name := include "triggerer.name" . }}
{{- $full := .Values.fullnameOverride | default (ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name)) }}
{{- if gt (len $full) 41 }}
{{- $full = printf "%s-%s" (trunc 34 $full | trimSuffix "-") (sha256sum $full | trunc 6) }}
{{- end }}
{{- $full | replace "." "-" }}
{{- end }}

{{- define "triggerer.componentName" -}}
{{ include "triggerer.fullname" .root }}-{{ .component }}
{{- end }}

{{- define "triggerer.selector" -}}
app.kubernetes.io/name: {{ include "triggerer.name" .root | quote }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* Without the chart's version, which would restart the database with each upgrade. Ours win over the user's. */}}
{{- define "triggerer.podLabels" -}}
{{ merge (include "triggerer.selector" . | fromYaml) (.labels | default dict) ((.role).labels | default dict) (.root.Values.labels | default dict) | toYaml }}
{{- end }}

{{/* An object's name, namespace and labels. Also takes "name", "labels" and "annotations". */}}
{{- define "triggerer.metadata" -}}
{{- $chart := .root.Chart }}
{{- $ours := dict "app.kubernetes.io/managed-by" .root.Release.Service "app.kubernetes.io/version" $chart.AppVersion "helm.sh/chart" (printf "%s-%s" $chart.Name $chart.Version | replace "+" "_") -}}
metadata:
  name: {{ .name | default (include "triggerer.componentName" .) | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge $ours (include "triggerer.podLabels" . | fromYaml) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* The roles that are enabled, each with its key in the values. */}}
{{- define "triggerer.roles" -}}
{{- range $component, $key := dict "scheduler" "scheduler" "triggerer" "triggerer" "web" "web" "worker" "workers" }}
{{- if (index $.Values $key).enabled }}
{{ $component }}: {{ $key }}
{{- end }}
{{- end }}
{{- end }}

{{/* The roles that should always have a pod. */}}
{{- define "triggerer.standingRoles" -}}
{{- range $component, $key := include "triggerer.roles" . | fromYaml }}
{{- $role := index $.Values $key }}
{{- if ternary ($role.keda).minReplicaCount $role.replicas (($role.keda).enabled | default false) }}
- {{ $component }}
{{- end }}
{{- end }}
{{- end }}

{{- define "triggerer.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Probes and metrics need no token, so they are on a port that no Service leads to. */}}
{{- define "triggerer.port" }}8790{{ end }}
{{- define "triggerer.webPort" }}8791{{ end }}

{{/* A role's service account: the shared values under its own, with the name filled in. */}}
{{- define "triggerer.serviceAccount" -}}
{{- $account := deepCopy .root.Values.serviceAccount }}
{{- range $key, $value := .role.serviceAccount }}
{{- if kindIs "map" $value }}
{{- $_ := set $account $key (merge (deepCopy $value) (get $account $key | default dict)) }}
{{- else if not (kindIs "invalid" $value) }}
{{- $_ := set $account $key $value }}
{{- end }}
{{- end }}
{{- set $account "name" ($account.name | default (ternary (include "triggerer.componentName" .) "default" $account.create)) | toYaml }}
{{- end }}
