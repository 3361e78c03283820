# -DTARN_SANITIZE=address|thread, with clang. `address` adds UBSan and libFuzzer's coverage, so one
# build serves both the tests and the fuzzers. Unoptimised, as these builds cost far more than their runs.
if(TARN_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link)
  add_compile_options(-fno-sanitize-recover=all
                      -fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unsanitized.txt
                      -fsanitize-coverage-allowlist=${CMAKE_CURRENT_LIST_DIR}/covered.txt)
elseif(TARN_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "TARN_SANITIZE is address or thread, not ${TARN_SANITIZE}")
endif()
# GCC built the libraries, and mangles the names of templates as clang 17 did. Warnings are its job.
add_compile_options(${sanitizers} -O0 -w -fclang-abi-compat=17)
add_link_options(${sanitizers})
# Clang finds the C library's iconv, but the build sees the header of the toolchain's.
set(Iconv_IS_BUILT_IN OFF)
