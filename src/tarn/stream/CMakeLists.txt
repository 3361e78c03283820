tarn_module(stream USES record)
