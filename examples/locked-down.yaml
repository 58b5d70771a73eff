# An account with rules: a VPC with no NAT, bounded roles, the company's own key, and tags on everything.
# docs/locked-down.md explains each. Run quorate preflight before the deploy.
apiVersion: quorate/v1
name: locked
tags:
  cost-center: "4711"
  data-class: confidential
account:
  permissionsBoundaryArn: arn:aws:iam::123456789012:policy/workload-boundary
  rolePath: /platform/etcd/
  # quorate requirements key-policy prints the policy that it needs.
  kmsKeyArn: arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab
  bootstrapQualifier: platform
  terminationProtection: true
network:
  vpcId: vpc-0a1b2c3d4e5f60718
  subnetIds: [subnet-0aaaaaaaaaaaaaaa1, subnet-0bbbbbbbbbbbbbbb2, subnet-0ccccccccccccccc3]
  endpoints:
    cidrs: [10.20.0.0/16]
    routeTableIds: [rtb-0a1b2c3d4e5f60718]
    # The VPC has this one already.
    except: [logs]
dns:
  zone: corp.internal
  zoneId: Z0123456789ABCDEFGHIJ
pools:
  etcd:
    size: 3
    instanceType: m7i.large
    etcd:
      main:
        storage: volume
        clients:
          cidrs: [10.20.0.0/16]
