apiVersion: v2
name: tarn
description: Streaming storage that keeps its own lakehouse, and speaks the Apache Fluss protocol
type: application
version: 0.1.0
appVersion: "0.1.0"
