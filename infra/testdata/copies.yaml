apiVersion: quorate/v1
name: rescue
dns: {zone: rescue.internal}
copyTo: {bucket: rescue-copies, region: eu-central-1}
restoreFrom: {bucket: old-copies, region: eu-north-1, roleArn: "arn:aws:iam::210987654321:role/etcd-copies"}
pools:
  etcd: {size: 3, instanceType: m7i.large, etcd: {main: {}}}
