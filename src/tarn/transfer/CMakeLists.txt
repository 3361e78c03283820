tarn_module(transfer USES lake paimon stream textio)
