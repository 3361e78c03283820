tarn_module(tables USES iceberg paimon scan tiering)
