name: aws-passthrough
order: 30
groupPrefix: ""
config:
  nodes: {$flag: nodes, $match: '^[^:]*:[^:]*:[^:]*$'}
  discovery: {$flag: node-group-auto-discovery, $match: '^\s*(?i:asg):'}
http:
  - name: autoscaling
    aws: {service: autoscaling}
    methods: [POST]
  - name: ec2
    aws: {service: ec2}
    methods: [POST]
