find_library(EDIT_LIBRARY edit REQUIRED)
tarn_module(cli USES client server sql textio LINKS tarn_queries ${EDIT_LIBRARY})

add_executable(tarn main.cc)
target_link_libraries(tarn PRIVATE tarn_cli CLI11::CLI11)
# Parsing a command line is not worth the time that optimising CLI11 takes.
target_compile_options(tarn PRIVATE -O0)
set_target_properties(tarn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
