tarn_module(tables USES iceberg scan tiering)
