# Native helpers of the end-to-end tests.
add_library(faults MODULE faults.cc)

add_executable(client_program client/batches.cc client/keys.cc client/rows.cc)
set_target_properties(client_program PROPERTIES UNITY_BUILD ON UNITY_BUILD_RELOCATABLE ON)
target_link_libraries(client_program PRIVATE tarn_client_shared GTest::gmock_main)
target_compile_options(client_program PRIVATE -O0)

# The public header promises C++17, and needs no other header of ours.
add_library(header_check OBJECT header_check.cc)
target_include_directories(header_check PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(header_check PROPERTIES CXX_STANDARD 17)

# So that the examples get the project's warnings and lints.
target_sources(header_check PRIVATE ../examples/key_table.cc ../examples/log_table.cc)

add_executable(typed_rows interop/typed_rows.cc)
target_link_libraries(typed_rows PRIVATE tarn_client_shared nlohmann_json::nlohmann_json)
target_compile_options(typed_rows PRIVATE -O0)
add_subdirectory(simulation)
add_subdirectory(fuzz)
