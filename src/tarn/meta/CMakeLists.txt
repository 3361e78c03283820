tarn_module(meta USES model rocks LINKS CURL::libcurl)
