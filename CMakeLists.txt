cmake_minimum_required(VERSION 3.29)
project(Tarn VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINKER_TYPE MOLD)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-O2 -g1 -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
# Turns off Arrow's and protobuf's debug checks, as in the prebuilt libraries.
add_compile_definitions(NDEBUG TARN_VERSION="${PROJECT_VERSION}")
if(TARN_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CURL REQUIRED)
# The AWS and Azure SDKs come with Arrow, in the releases that it was built against.
find_package(AWSSDK CONFIG REQUIRED COMPONENTS s3)
find_package(Protobuf CONFIG REQUIRED)
foreach(package absl zstd Arrow ArrowCompute Parquet RocksDB Crc32c CLI11 GTest flatbuffers fmt httplib
                nlohmann_json simdjson spdlog yaml-cpp roaring azure-storage-blobs-cpp
                azure-identity-cpp)
  find_package(${package} CONFIG REQUIRED)
endforeach()

enable_testing()
include(cmake/Modules.cmake)

foreach(module base model store serde record rpc rocks textio stream meta client log lake loadgen
               kv iceberg paimon tiering scan cluster backup tables transfer service net sql
               frontend/fluss frontend/http node offline cli)
  add_subdirectory(src/tarn/${module})
endforeach()
add_subdirectory(bench)
add_subdirectory(tests)
include(cmake/Install.cmake)
