find_library(DUCKDB_LIBRARY duckdb REQUIRED)
find_path(DUCKDB_HEADERS duckdb.hpp PATH_SUFFIXES duckdb-source REQUIRED)
tarn_module(queries USES client lake serde textio transfer LINKS ${DUCKDB_LIBRARY})
target_include_directories(tarn_queries SYSTEM PRIVATE ${DUCKDB_HEADERS})
