apiVersion: quorate/v1
name: platform
dns:
  zone: corp.internal
pools:
  etcd:
    size: 3
    instanceType: m7i.large
    etcd:
      main: {}
