find_package(Iconv REQUIRED)
tarn_module(textio USES model serde
            LINKS simdjson::simdjson Iconv::Iconv Parquet::parquet_shared ArrowCompute::arrow_compute_shared)
