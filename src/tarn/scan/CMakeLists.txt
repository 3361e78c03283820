tarn_module(scan USES lake textio)
