tarn_module(lake USES record rocks serde textio FOLDERS files keys rows
            LINKS Parquet::parquet_shared ArrowCompute::arrow_compute_shared roaring::roaring
                  absl::flat_hash_map)
