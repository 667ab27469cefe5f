apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
authentication: {x509: {clientCAFile: /etc/kubernetes/ca.crt}}
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
