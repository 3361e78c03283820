set(header ${CMAKE_CURRENT_BINARY_DIR}/arrow_message_generated.h)
add_custom_command(
  OUTPUT ${header}
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/arrow_message.fbs
  DEPENDS arrow_message.fbs)
add_custom_target(record_generated DEPENDS ${header})
add_dependencies(generated record_generated)

find_library(LZ4_LIBRARY lz4 REQUIRED)
tarn_module(record USES model LINKS ${LZ4_LIBRARY} zstd::libzstd_shared)
add_dependencies(tarn_record record_generated)
