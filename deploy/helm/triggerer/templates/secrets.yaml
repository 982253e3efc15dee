{{- $name := include "triggerer.fullname" . }}
{{- /* The database outlives the release, and is useless without these. */}}
{{- $kept := dict "helm.sh/resource-policy" "keep" }}
{{- /* Argo CD cannot look up what was generated before, and would replace it with each sync. */}}
{{- $generated := merge (dict "argocd.argoproj.io/hook" "Skip") $kept }}
{{- /* Nor can `helm template`, which knows no kinds. Its second output must be refused, and not replace the first. */}}
{{- $offline := not (.Capabilities.APIVersions.Has "v1/Secret") }}

{{- with .Values.secrets }}
{{- if not .existingSecret }}
{{- $stored := (lookup "v1" "Secret" $.Release.Namespace (printf "%s-keys" $name)).data | default dict }}
{{- $oldKeys := get $stored "secret-key" | b64dec }}
{{- if and .secretKey $oldKeys }}
{{- $shared := false }}
{{- range splitList "," (nospace .secretKey) }}{{ $shared = or $shared (has . (splitList "," (nospace $oldKeys))) }}{{ end }}
{{- if not $shared }}
{{- fail (printf "secrets.secretKey would replace the key that the stored waits are encrypted with. To rotate, set it to NEW,OLD first. If the database is another one, delete the Secret %s-keys" $name) }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Secret
{{ include "triggerer.metadata" (dict "root" $ "component" "keys" "annotations" (ternary $generated $kept (or (empty .secretKey) (empty .token)))) }}
{{- if and $offline (not .secretKey) }}
immutable: true
{{- end }}
data:
  secret-key: {{ .secretKey | default $oldKeys | default (randAlphaNum 43) | b64enc | quote }}
  token: {{ .token | default (get $stored "token" | b64dec) | default (randAlphaNum 43) | b64enc | quote }}
  {{- with .readToken }}
  read-token: {{ b64enc . | quote }}
  {{- end }}
  {{- with .signalToken }}
  signal-token: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- if and (include "triggerer.bundled" .) (not .Values.postgresql.existingSecret) }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace (printf "%s-postgresql" $name)).data | default dict }}
---
apiVersion: v1
kind: Secret
{{ include "triggerer.metadata" (dict "root" . "component" "postgresql" "annotations" $generated) }}
{{- if $offline }}
immutable: true
{{- end }}
data:
  password: {{ $stored.password | default (randAlphaNum 32 | b64enc) | quote }}
{{- end }}

{{- with .Values.database.url }}
---
apiVersion: v1
kind: Secret
{{ include "triggerer.metadata" (dict "root" $ "component" "database") }}
data:
  uri: {{ include "triggerer.databaseUrl" $ | b64enc | quote }}
  keda-uri: {{ include "triggerer.kedaUrl" $ | b64enc | quote }}
{{- end }}
