# `cmake --install`: the program, and the client as the package Tarn.
include(CMakePackageConfigHelpers)

set_target_properties(tarn tarn_client_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tarn)
install(TARGETS tarn_client_shared EXPORT TarnTargets LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT TarnTargets NAMESPACE Tarn:: DESTINATION lib/cmake/Tarn)

configure_file(cmake/TarnConfig.cmake.in TarnConfig.cmake @ONLY)
write_basic_package_version_file(TarnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TarnConfig.cmake ${PROJECT_BINARY_DIR}/TarnConfigVersion.cmake
        DESTINATION lib/cmake/Tarn)
