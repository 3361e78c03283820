# The object stores and the catalog that the tests start. ./dev installs them outside the checkout.
name: tarn-servers
channels:
  - conda-forge
dependencies:
  - minio-server=2025.01.20.14.49.07
  - seaweedfs=4.18
  - nodejs=22.22.3
