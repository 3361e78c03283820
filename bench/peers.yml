# DuckDB, which `./dev bench store` runs beside Tarn. ./dev installs it outside the checkout.
name: tarn-peers
channels:
  - conda-forge
dependencies:
  - duckdb-cli=1.5.1
  - duckdb-extension-httpfs=1.5.1
