#include <vector>

#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "tarn/lake/files/column_chunk.h"
#include "tarn/lake/files/parquet_encoder.h"
#include "tarn/record/codecs.h"

namespace tarn {
namespace {

/// Lays out row groups, the page index and the footer, all of which Parquet's library encodes.
class FlatEncoder final : public ParquetEncoder {
 public:
  FlatEncoder(Target target, std::shared_ptr<arrow::util::Codec> codec)
      : target_(std::move(target)), codec_(std::move(codec)) {
    columns_.Init(target_.root);
    footer_ = parquet::FileMetaDataBuilder::Make(&columns_, target_.properties);
    page_index_ = parquet::PageIndexBuilder::Make(&columns_);
  }

  Status Write(const arrow::RecordBatch& rows, Selection selection) override {
    if (rows.num_rows() == 0) return Status::OK();
    if (chunks_.empty()) StartRowGroup();
    for (int i = 0; i < rows.num_columns(); ++i)
      ARROW_RETURN_NOT_OK(chunks_[i]->Add(rows.column_data()[i], selection));
    rows_ += selection.empty() ? rows.num_rows() : std::ssize(selection);
    return Status::OK();
  }

  Status EndRowGroup() override {
    int64_t uncompressed_bytes = 0;
    for (const auto& chunk : chunks_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, chunk->Finish());
      uncompressed_bytes += bytes;
    }
    chunks_.clear();
    group_->set_num_rows(std::exchange(rows_, 0));
    group_->Finish(uncompressed_bytes);
    return Status::OK();
  }

  Result<std::shared_ptr<parquet::FileMetaData>> Finish() override {
    if (!chunks_.empty()) ARROW_RETURN_NOT_OK(EndRowGroup());
    page_index_->Finish();
    const auto locations = page_index_->WriteTo(target_.out.get());
    footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, locations.column_index_locations);
    footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, locations.offset_index_locations);
    std::shared_ptr<parquet::FileMetaData> metadata = footer_->Finish();
    parquet::WriteFileMetaData(*metadata, target_.out.get());
    return metadata;
  }

 private:
  void StartRowGroup() {
    group_ = footer_->AppendRowGroup();
    page_index_->AppendRowGroup();
    for (int i = 0; i < columns_.num_columns(); ++i) {
      chunks_.push_back(ColumnChunk::Make(
          *target_.schema->field(i)->type(),
          {target_.properties.get(), codec_.get(), target_.out, group_->NextColumnChunk(),
           page_index_->GetColumnIndexBuilder(i), page_index_->GetOffsetIndexBuilder(i)}));
    }
  }

  const Target target_;
  const std::shared_ptr<arrow::util::Codec> codec_;
  parquet::SchemaDescriptor columns_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> page_index_;

  // Of the row group that has begun.
  parquet::RowGroupMetaDataBuilder* group_ = nullptr;
  std::vector<std::unique_ptr<ColumnChunk>> chunks_;
  int64_t rows_ = 0;
};

}  // namespace

Result<std::unique_ptr<ParquetEncoder>> ParquetEncoder::OpenFlat(const Target& target) {
  ARROW_ASSIGN_OR_RAISE(auto codec, ZstdCodec(ColumnChunk::kZstdLevel));
  ARROW_RETURN_NOT_OK(target.out->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  return std::make_unique<FlatEncoder>(target, std::move(codec));
}

}  // namespace tarn
