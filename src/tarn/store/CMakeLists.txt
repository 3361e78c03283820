find_package(prometheus-cpp CONFIG REQUIRED)
tarn_module(store USES base
            LINKS ${AWSSDK_LINK_LIBRARIES} Azure::azure-storage-blobs Azure::azure-identity CURL::libcurl
                  prometheus-cpp::core
            ALONE azure_client.cc s3_client.cc)
