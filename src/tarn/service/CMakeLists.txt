find_package(prometheus-cpp CONFIG REQUIRED)
tarn_module(service USES stream tables LINKS prometheus-cpp::core)
