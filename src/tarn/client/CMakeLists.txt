tarn_module(client USES record rpc stream ALONE network.cc)

# What programs link: the client and the modules below it, showing only the public header's names.
add_library(tarn_client_shared SHARED library/empty.cc)
target_link_libraries(tarn_client_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,tarn_client>
                      PUBLIC Arrow::arrow_shared)
target_include_directories(
  tarn_client_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:include>)
target_compile_features(tarn_client_shared INTERFACE cxx_std_17)
target_link_options(tarn_client_shared PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
set_target_properties(tarn_client_shared PROPERTIES OUTPUT_NAME tarn_client EXPORT_NAME client
                                                    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
