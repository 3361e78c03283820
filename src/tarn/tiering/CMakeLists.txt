tarn_module(tiering USES kv lake TEST_USES iceberg)
