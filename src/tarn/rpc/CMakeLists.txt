set(messages fluss.pb.cc fluss.pb.h tarn.pb.cc tarn.pb.h)
add_custom_command(
  OUTPUT ${messages}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/src --cpp_out ${PROJECT_BINARY_DIR}/src
          tarn/rpc/fluss.proto tarn/rpc/tarn.proto
  DEPENDS fluss.proto tarn.proto)
add_custom_target(rpc_generated DEPENDS ${messages})
add_dependencies(generated rpc_generated)

add_library(tarn_messages STATIC ${messages})
add_dependencies(tarn_messages rpc_generated)
target_include_directories(tarn_messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/src)
target_link_libraries(tarn_messages PUBLIC protobuf::libprotobuf-lite)

find_package(OpenSSL REQUIRED)
tarn_module(rpc USES model messages LINKS OpenSSL::SSL ALONE asio.cc)
target_compile_definitions(tarn_rpc PUBLIC ASIO_SEPARATE_COMPILATION ASIO_NO_DEPRECATED)
