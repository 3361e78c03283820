tarn_module(load USES client)
