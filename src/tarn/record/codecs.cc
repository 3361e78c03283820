#include "tarn/record/codecs.h"

#include <lz4frame.h>

namespace tarn {
namespace {

class IndependentLz4 final : public arrow::util::Codec {
 public:
  explicit IndependentLz4(std::unique_ptr<Codec> linked) : linked_(std::move(linked)) {
    preferences_.frameInfo.blockMode = LZ4F_blockIndependent;
    preferences_.frameInfo.blockSizeID = LZ4F_max64KB;
  }

  Result<int64_t> Compress(int64_t size, const uint8_t* input, int64_t room,
                           uint8_t* output) override {
    const size_t written = LZ4F_compressFrame(output, room, input, size, &preferences_);
    if (LZ4F_isError(written) != 0)
      return Error(Code::kUnknown, "LZ4 failed: {}", LZ4F_getErrorName(written));
    return static_cast<int64_t>(written);
  }

  int64_t MaxCompressedLen(int64_t size, const uint8_t*) override {
    return static_cast<int64_t>(LZ4F_compressFrameBound(size, &preferences_));
  }

  Result<int64_t> Decompress(int64_t size, const uint8_t* input, int64_t room,
                             uint8_t* output) override {
    return linked_->Decompress(size, input, room, output);
  }
  Result<std::shared_ptr<arrow::util::Compressor>> MakeCompressor() override {
    return Status::NotImplemented("batches are compressed a buffer at a time");
  }
  Result<std::shared_ptr<arrow::util::Decompressor>> MakeDecompressor() override {
    return linked_->MakeDecompressor();
  }
  arrow::Compression::type compression_type() const override {
    return arrow::Compression::LZ4_FRAME;
  }
  int minimum_compression_level() const override { return linked_->default_compression_level(); }
  int maximum_compression_level() const override { return linked_->default_compression_level(); }
  int default_compression_level() const override { return linked_->default_compression_level(); }

 private:
  const std::unique_ptr<Codec> linked_;
  LZ4F_preferences_t preferences_{};
};

}  // namespace

Result<std::shared_ptr<arrow::util::Codec>> ZstdCodec(int level) {
  return arrow::util::Codec::Create(arrow::Compression::ZSTD, level);
}

Result<std::shared_ptr<arrow::util::Codec>> Lz4Codec() {
  ARROW_ASSIGN_OR_RAISE(auto linked, arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  return std::make_shared<IndependentLz4>(std::move(linked));
}

}  // namespace tarn
