tarn_module(transfer USES client lake paimon textio)
