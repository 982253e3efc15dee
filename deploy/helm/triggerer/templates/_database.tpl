{{/* Where the database and the secrets are. */}}

{{- define "triggerer.bundled" -}}
{{ if not (or .Values.database.url .Values.database.existingSecret) }}true{{ end }}
{{- end }}

{{/* The Secret and key that hold the bundled server's password, or else the other server's URL. */}}
{{- define "triggerer.databaseSecret" -}}
{{- if .Values.database.existingSecret -}}
name: {{ .Values.database.existingSecret | quote }}
key: {{ .Values.database.existingSecretKey | quote }}
{{- else if .Values.database.url -}}
name: {{ include "triggerer.fullname" . }}-database
key: uri
{{- else -}}
name: {{ .Values.postgresql.existingSecret | default (printf "%s-postgresql" (include "triggerer.fullname" .)) | quote }}
key: password
{{- end }}
{{- end }}

{{- define "triggerer.keysSecret" -}}
{{ .Values.secrets.existingSecret | default (printf "%s-keys" (include "triggerer.fullname" .)) }}
{{- end }}

{{- define "triggerer.databaseEnv" -}}
{{- if include "triggerer.bundled" . -}}
{{/* Not PGPASSWORD, which a task's own PostgreSQL client would send to other servers. The name gets it masked. */ -}}
- name: TRIGGERER_DATABASE_SECRET
  valueFrom:
    secretKeyRef: {{- include "triggerer.databaseSecret" . | nindent 6 }}
- name: TRIGGERER_DATABASE_URL
  value: postgresql://triggerer:$(TRIGGERER_DATABASE_SECRET)@{{ include "triggerer.fullname" . }}-postgresql:5432/triggerer?sslmode=disable
{{- else -}}
- name: TRIGGERER_DATABASE_URL
  valueFrom:
    secretKeyRef: {{- include "triggerer.databaseSecret" . | nindent 6 }}
{{- if .Values.database.caSecret }}
- {name: TRIGGERER_DATABASE_CA, value: /etc/triggerer/database/ca.crt}
{{- end }}
{{- end }}
{{- end }}

{{/* Seven for a node, twice over since old and new pods overlap in a rollout, and twenty for people and KEDA. */}}
{{- define "triggerer.connectionsNeeded" -}}
{{- $pods := 0 }}
{{- range $key := include "triggerer.roles" . | fromYaml }}
{{- $role := index $.Values $key }}
{{- $pods = add $pods (ternary ($role.keda).maxReplicaCount $role.replicas (($role.keda).enabled | default false)) }}
{{- end }}
{{- add (mul $pods 7 2) 20 }}
{{- end }}
