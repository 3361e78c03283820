# The compiler, tools and libraries. ./dev installs them outside the checkout.
name: tarn
channels:
  - conda-forge
dependencies:
  - gxx=15.3.0
  - sysroot_linux-64=2.34
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  - clang-tools=22.1.0
  - clang-format=22.1.0
  - clang-22=22.1.5
  - shellcheck=0.11.0
  - python=3.12.15
  - libarrow=25.0.0
  - libarrow-compute=25.0.0
  - libparquet=25.0.0
  - rocksdb=11.8.1
  - libprotobuf=7.35.1
  - asio=1.36.0
  - cpp-httplib=0.43.2
  - nlohmann_json=3.12.0
  - simdjson=4.6.11
  - yaml-cpp=0.8.0
  - cli11=2.7.2
  - spdlog=1.17.0
  - fmt=12.1.0
  - libcrc32c=1.1.2
  - openssl=3.6.5
  - zlib=1.3.2
  - zstd=1.5.7
  - lz4-c=1.10.0
  - flatbuffers=25.12.19
  - croaring=4.7.0
  - libcurl=8.23.0
  - gtest=1.17.0
