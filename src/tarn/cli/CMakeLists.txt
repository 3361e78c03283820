find_library(EDIT_LIBRARY edit REQUIRED)
tarn_module(cli USES client server sql textio LINKS tarn_queries ${EDIT_LIBRARY})

# Optimised like the rest: the linker takes the first copy of each template, which is this file's.
add_executable(tarn main.cc)
target_link_libraries(tarn PRIVATE tarn_cli CLI11::CLI11)
set_target_properties(tarn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
