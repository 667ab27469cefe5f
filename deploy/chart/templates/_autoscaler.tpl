{{/* The minor number of a version such as v1.33.4-eks-5e0fdde, or nothing for text that is no version. */}}
{{- define "motley.minor" -}}
{{- regexFind "^v?1\\.[0-9]+" . | splitList "." | last }}
{{- end }}

{{/* Cluster Autoscaler's tag: the one in the values, else the release for the cluster's version, else the newest. */}}
{{- define "motley.autoscalerTag" -}}
{{- $releases := dict "29" "v1.29.5" "30" "v1.30.7" "31" "v1.31.5" "32" "v1.32.7" "33" "v1.33.6" "34" "v1.34.5" "35" "v1.35.2" "36" "v1.36.1" }}
{{- $newest := get $releases (keys $releases | sortAlpha | last) }}
{{- .Values.autoscaler.image.tag | default (get $releases (include "motley.minor" .Capabilities.KubeVersion.Version)) | default $newest }}
{{- end }}

{{- define "motley.autoscalerImage" -}}
{{- $tag := include "motley.autoscalerTag" . }}
{{- $cluster := .Capabilities.KubeVersion.Version }}
{{- /* Other skews are only noted, since many of them work. */}}
{{- if and (ge (include "motley.minor" $tag | atoi) 34) (lt (include "motley.minor" $cluster | atoi) 34) }}
{{- fail (printf "autoscaler.image.tag: Cluster Autoscaler %s would wait for ever for resource.k8s.io/v1, which Kubernetes %s lacks. Leave the tag empty to get the release that matches. If that is not your cluster's version, give `helm template` the flag --kube-version" $tag $cluster) }}
{{- end }}
{{- include "motley.image" (list .Values.autoscaler.image.repository $tag) }}
{{- end }}

{{/* Cluster Autoscaler ignores these labels by itself only under --cloud-provider=aws. */}}
{{- define "motley.balancingFlags" -}}
{{- /* --balancing-label replaces the whole comparison, and the two flags may not be combined. */}}
{{- if not (get .Values.autoscaler.flags "balancing-label") -}}
# With --balance-similar-node-groups, AWS groups that differ only in these labels grow evenly.
{{- include "motley.flags" (dict "balancing-ignore-label" (list
      "alpha.eksctl.io/instance-id"
      "alpha.eksctl.io/nodegroup-name"
      "eks.amazonaws.com/nodegroup"
      "k8s.amazonaws.com/eniConfig"
      "lifecycle"
      "topology.ebs.csi.aws.com/zone"
      "topology.k8s.aws/zone-id")) }}
{{- end }}
{{- end }}
