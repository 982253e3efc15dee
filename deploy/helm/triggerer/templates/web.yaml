{{- if .Values.web.enabled }}
{{- $this := dict "root" . "component" "web" }}
apiVersion: v1
kind: Service
{{ include "triggerer.metadata" (set (omit $this) "annotations" .Values.web.service.annotations) }}
spec:
  type: {{ .Values.web.service.type }}
  selector: {{- include "triggerer.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.web.service.port }}, targetPort: web}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "triggerer.metadata" (set (omit $this) "annotations" .annotations) }}
spec:
  {{- with .ingressClassName }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecretName }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecretName }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "triggerer.componentName" $this }}, port: {name: http}}
{{- end }}
{{- end }}
{{- end }}
