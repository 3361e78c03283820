tarn_module(serde USES model LINKS ArrowCompute::arrow_compute_shared)
