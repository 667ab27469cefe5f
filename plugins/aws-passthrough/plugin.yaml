name: aws-passthrough
order: 50
groupPrefix: ""
config:
  nodes: {$flag: nodes, $match: '^[^:]*:[^:]*:[^:]*$'}
  discovery: {$flag: node-group-auto-discovery, $match: '^\s*(?i:asg):'}
http:
  - name: autoscaling
    aws: {service: autoscaling}
    url: {$env: AWS_ENDPOINT_URL_AUTO_SCALING}
    methods: [POST]
  - name: ec2
    aws: {service: ec2}
    url: {$env: AWS_ENDPOINT_URL_EC2}
    methods: [POST]
  - name: eks
    aws: {service: eks}
    url: {$env: AWS_ENDPOINT_URL_EKS}
    paths: [/clusters/*/node-groups/*]
