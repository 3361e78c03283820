tarn_module(paimon USES lake)
