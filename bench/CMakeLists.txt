add_executable(tarn_bench tarn_bench.cc)
target_link_libraries(tarn_bench PRIVATE tarn_client Parquet::parquet_shared)
add_executable(paimon_bench paimon_bench.cc)
target_link_libraries(paimon_bench PRIVATE tarn_paimon)
