tarn_module(iceberg USES lake LINKS CURL::libcurl ZLIB::ZLIB)
