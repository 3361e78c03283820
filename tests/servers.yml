# The servers and tools that the tests run. ./dev installs them outside the checkout.
name: tarn-servers
channels:
  - conda-forge
dependencies:
  - minio-server=2025.01.20.14.49.07
  - seaweedfs=4.18
  - nodejs=22.22.3
  - etcd=3.4.16
  - kubernetes-helm=4.2.0
