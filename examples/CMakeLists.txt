# Builds against an installed Tarn: cmake -S examples -B out -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(TarnExamples CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Tarn REQUIRED)

foreach(example log_table key_table)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE Tarn::client)
endforeach()
