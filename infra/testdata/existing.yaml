# The variant of the stack that adopts a VPC and a zone, with no setting left at its default.
apiVersion: quorate/v1
name: prod
tags: {team: platform, tier: gold}
network:
  vpcId: vpc-0a1b2c3d
  subnetIds: [subnet-0000000a, subnet-0000000b, subnet-0000000c]
dns: {zone: corp.example, zoneId: Z0123456789, ttl: 10s}
logs: {retentionDays: 365}
alarms:
  topicArn: arn:aws:sns:eu-west-1:111122223333:on-call
  runbookUrl: https://wiki.example/etcd%20runbook
  longPause: 30m
  dashboard: false
deployTimeout: 55m
pools:
  etcd:
    size: 5
    instanceType: m7i.xlarge
    image: ami-0123456789abcdef0
    rootVolume: {size: 100, iops: 6000, throughput: 250}
    tags: {team: storage}
    joinTimeout: 20m
    holdTimeout: 2h
    etcd:
      events:
        version: 3.6
        clients: {cidrs: [10.8.0.0/14], securityGroupIds: [sg-0a1b2c3d]}
        quota: 4GiB
        compactionRetention: 30m
        recovery: backup
        silentGrace: 90s
        certificateLifetime: 720h
        defragment: {percent: 30, minSize: 1MiB}
        hashCheckEvery: 6h
        backups:
          every: 1m
          drillEvery: 12h
          keep: {latest: 3, hourly: 4, daily: 5, weekly: 6}
