{{- range $component, $key := include "triggerer.roles" . | fromYaml }}
{{- $role := index $.Values $key }}
{{- if ($role.keda).enabled }}
{{- $this := dict "root" $ "component" $component "role" $role }}
{{- $name := include "triggerer.componentName" $this }}
{{- $bundled := include "triggerer.bundled" $ }}
{{- $replicas := printf "ceil(sum(queued_tasks + running_tasks) / %d)" (int $role.slots) }}
{{- if eq $component "triggerer" }}
{{- $replicas = printf "ceil(sum(waits) / %d) + sign(sum(waits))" (int $role.capacity) }}
{{- end }}
{{- /* The schema lets no quote into a queue's name. */}}
{{- $query := printf "select coalesce(%s, 0)::int from triggerer.backlog where queue in ('%s')" $replicas (join "', '" $role.queues) }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "triggerer.metadata" $this }}
spec:
  secretTargetRef:
    {{- if $bundled }}
    - parameter: password
      {{- include "triggerer.databaseSecret" $ | nindent 6 }}
    {{- else if $.Values.database.kedaSecret }}
    - {parameter: connection, name: {{ quote $.Values.database.kedaSecret }}, key: uri}
    {{- else }}
    - {parameter: connection, name: {{ include "triggerer.fullname" $ }}-database, key: keda-uri}
    {{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "triggerer.metadata" $this }}
spec:
  scaleTargetRef: {name: {{ $name }}, envSourceContainerName: {{ $component }}}
  {{- pick $role.keda "minReplicaCount" "maxReplicaCount" "pollingInterval" | toYaml | nindent 2 }}
  {{- if and (hasKey $role.keda "cooldownPeriod") (eq (int $role.keda.minReplicaCount) 0) }}
  cooldownPeriod: {{ int $role.keda.cooldownPeriod }}
  {{- end }}
  {{- with $role.keda.advanced }}
  advanced: {{- toYaml . | nindent 4 }}
  {{- end }}
  triggers:
    - type: postgresql
      # Else the autoscaler has the database asked every 15 s, whatever pollingInterval is.
      useCachedMetrics: true
      authenticationRef: {name: {{ $name }}}
      metadata:
        query: {{ tpl ($role.keda.query | default $query) $ | quote }}
        targetQueryValue: "1"
        {{- if $bundled }}
        # KEDA connects from a namespace of its own.
        host: {{ include "triggerer.fullname" $ }}-postgresql.{{ $.Release.Namespace }}.svc
        port: "5432"
        userName: triggerer
        dbName: triggerer
        sslmode: disable
        {{- end }}
{{- end }}
{{- end }}
