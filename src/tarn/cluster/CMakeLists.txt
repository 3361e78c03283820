set(messages cluster.pb.cc cluster.pb.h)
add_custom_command(
  OUTPUT ${messages}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out ${PROJECT_BINARY_DIR}/src
          tarn/cluster/cluster.proto
  DEPENDS cluster.proto)
add_custom_target(cluster_generated DEPENDS ${messages})
add_dependencies(generated cluster_generated)

add_library(tarn_cluster_messages STATIC ${messages})
add_dependencies(tarn_cluster_messages cluster_generated)
target_link_libraries(tarn_cluster_messages PUBLIC tarn_messages)

tarn_module(cluster USES client kv LINKS tarn_cluster_messages)
