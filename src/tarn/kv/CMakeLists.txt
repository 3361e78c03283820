tarn_module(kv USES log meta LINKS roaring::roaring)
