# The variant of the stack with what no example has.
apiVersion: quorate/v1
name: all
tags:
  # This stands in the spec once for each volume, which makes the spec too long to go unpacked.
  purpose: &long >-
    A sentence that goes on for nearly as long as EC2 lets the value of a tag go on so that a few of them
    are enough to fill the four kilobytes that Lambda allows for all the variables of a function
  owner: *long
  audience: *long
  history: *long
  outlook: *long
dns: {zone: all.internal}
pools:
  control:
    role: control-plane
    size: 3
    zones: [1, 3, 2]
    instanceType: m7g.large
    egress: restricted
    loadBalancer: {name: all-api, public: true, port: 8443, clients: {cidrs: [198.51.100.0/24]}}
    grants: [main, events]
    drain: {timeout: 5m}
    etcd:
      main: {storage: volume}
      events:
        storage: volume
        ports: {client: 2382}
        volume: {device: /dev/xvdv, type: io2, iops: 1000}
        loadBalancer: {}
        backups: {every: 1h}

  store:
    size: 3
    instanceType: m7i.large
    iam: {roleArn: "arn:aws:iam::111122223333:role/teams/store", roleId: AROAEXAMPLEEXAMPLE234}
    warmPool: {min: 1}
    refresh: {enabled: false}
    etcd:
      apps:
        clients: {pools: [warm]}
        ca: {clientSecretArn: "arn:aws:secretsmanager:eu-west-1:111122223333:secret:own-ca-AbC123"}

  spot:
    role: nodes
    min: 0
    desired: 4
    max: 1000
    instanceType: m7g.large
    otherInstanceTypes: [m6g.large, c7g.xlarge]
    spot: {onDemandBase: 2, onDemandPercent: 25, strategy: capacity-optimized}
    os: ubuntu
    metadataHops: 2
    grants: [apps]
    drain: {readyTimeout: 7m}
    refresh: {batch: 10%, checkpoints: [10, 50]}
    iam:
      statements:
        - effect: Deny
          actions: [s3:PutObject]
          resources: ["arn:aws:s3:::elsewhere/key"]
          conditions: {Bool: {"aws:SecureTransport": ["false"]}}
    ingress:
      - {protocol: 4, from: {pools: [control]}}
      - {protocol: icmp, from: {cidrs: [10.0.0.0/16]}}
      - {protocol: all, from: {pools: [warm]}}
      - {ports: 30000-32767, from: {cidrs: [10.0.0.0/16]}}
      - {protocol: udp, ports: 8472, from: {securityGroupIds: [sg-0a1b2c3d]}}
      - {ports: 10250, from: {pools: [control]}} # which Quorate opens too
    scaling:
      backlog:
        target:
          metric: {namespace: Jobs, name: Backlog, dimensions: {Queue: builds}, statistic: Sum, unit: Count}
          value: 2.5
          disableScaleIn: true

  warm:
    role: nodes
    size: 10
    instanceType: m7i.large
    refresh: {batch: 25%}
    warmPool: {min: 2, maxPrepared: 14, state: Running, reuse: true}
