tarn_module(rocks USES store LINKS RocksDB::rocksdb-shared absl::flat_hash_map absl::flat_hash_set)
