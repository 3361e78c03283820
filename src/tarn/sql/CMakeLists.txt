tarn_module(sql USES client)
add_subdirectory(duckdb)
