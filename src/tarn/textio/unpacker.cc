#include "tarn/textio/unpacker.h"

#include <unistd.h>

#include <algorithm>

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/compression.h>

#include "tarn/textio/columnar_file.h"
#include "tarn/textio/text_decoder.h"

namespace tarn {
namespace {

constexpr size_t kPieceBytes = 1 << 20;
constexpr int64_t kPieceRows = 4096, kBatchPieceBytes = 4 << 20;

/// How the inputs start that people try, and that cannot be read.
constexpr std::pair<std::string_view, std::string_view> kOtherInputs[] = {
    {"PK\x03\x04", "a zip file or a spreadsheet; save it as CSV"},
    {"\xd0\xcf\x11\xe0", "an old spreadsheet; save it as CSV"},
    {"\xfd\x37zXZ", "in xz; pipe it through xz -d"},
    {"BZh91AY", "in bzip2; pipe it through bunzip2"},
    {"Obj\x01", "Avro; convert it to Parquet or JSON"},
};

/// Arrow's own errors are about the input. Those with a code are the sink's.
Status AsBadInput(const Status& status, std::string_view what) {
  // Parquet's library passes on only the text of an error.
  if (status.message().find("MemoryPool bytes_allocated cap") != std::string::npos) {
    return Error(Code::kTooLarge,
                 "the inputs being read take over {} once decompressed; write smaller batches "
                 "or pages, or load fewer at once",
                 InputMemoryCap().ToString());
  }
  return CodeOf(status) == Code::kUnknown ? Recode(status, Code::kInvalid, what) : status;
}

/// Holds back the first bytes until there are enough to tell what they are.
class FirstBytes {
 public:
  /// Whether `bytes`, which then include those held back, can be looked at.
  bool Gather(std::string_view& bytes) {
    const bool at_end = bytes.empty();
    bytes = held_.append(bytes);
    return at_end || bytes.size() >= 8 || (bytes.size() > 1 && bytes.ends_with('\n'));
  }

 private:
  std::string held_;
};

/// What is inside any compression.
class ContentReader final : public arrow::ipc::Listener {
 public:
  ContentReader(const InputOptions& options, Unpacker::Sink sink, std::string path,
                std::string spool_directory)
      : format_(options.format),
        encoding_(options.encoding),
        sink_(std::move(sink)),
        path_(std::move(path)),
        spool_directory_(std::move(spool_directory)),
        message_(spool_directory_) {}

  void ForgetPath() { path_.clear(); }
  bool IsSated() const { return IsFile() && !path_.empty(); }
  double progress() const { return progress_; }
  int64_t awaited_bytes() const { return stream_ ? stream_->next_required_size() : 0; }

  Status Suspend() {
    std::string().swap(decoded_);
    return message_.Spill();
  }

  Status Feed(std::string_view bytes) {
    const bool at_end = bytes.empty();
    if (kind_ == Kind::kUnknown) {
      if (!first_.Gather(bytes)) return Status::OK();
      ARROW_RETURN_NOT_OK(Begin(bytes));
    }
    if (!bytes.empty()) ARROW_RETURN_NOT_OK(Take(bytes));
    return at_end ? End() : Status::OK();
  }

 private:
  enum class Kind { kUnknown, kText, kArrowStream, kArrowFile, kParquet };

  bool IsFile() const { return kind_ == Kind::kArrowFile || kind_ == Kind::kParquet; }

  Status Begin(std::string_view start) {
    for (const auto& [magic, what] : kOtherInputs) {
      if (start.starts_with(magic)) return Error(Code::kInvalid, "the input is {}", what);
    }
    kind_ = start.starts_with("PAR1\x15")                        ? Kind::kParquet
            : start.starts_with(std::string_view("ARROW1\0", 7)) ? Kind::kArrowFile
            : start.starts_with("\xff\xff\xff\xff")              ? Kind::kArrowStream
            : format_ == InputFormat::kParquet                   ? Kind::kParquet
            : format_ == InputFormat::kArrow                     ? Kind::kArrowStream
                                                                 : Kind::kText;
    if (kind_ == Kind::kArrowStream) OpenStream();
    if (IsFile() && path_.empty()) return OpenSpoolFile(spool_directory_).Value(&spool_);
    if (encoding_.empty()) encoding_ = TextDecoder::EncodingOf(start);
    if (kind_ != Kind::kText || encoding_.empty()) return Status::OK();
    return TextDecoder::Make(encoding_).Value(&decoder_);
  }

  void OpenStream() {
    stream_.emplace(std::shared_ptr<Listener>(std::shared_ptr<void>(), this),
                    arrow::ipc::IpcReadOptions{.memory_pool = InputMemory()});
  }

  Status Take(std::string_view bytes) {
    if (spool_) return Recode(spool_->Write(bytes), Code::kStorage, "cannot copy the input");
    if (stream_) return TakeStream(bytes);
    if (IsFile()) return Status::OK();
    if (!decoder_) return sink_.text(bytes);
    const Status decoded = decoder_->Decode(bytes, decoded_);
    return (decoded_.empty() ? Status::OK() : sink_.text(decoded_)) & decoded;
  }

  Status TakeStream(std::string_view bytes) {
    const MemoryCap cap = InputMemoryCap();
    // The decoder would swallow what follows an end marker, which may be another stream.
    while (!bytes.empty()) {
      if (std::exchange(ended_, false)) OpenStream();
      const int64_t wanted = std::max<int64_t>(stream_->next_required_size(), 1);
      const std::string_view part = bytes.substr(0, wanted - message_.size());
      bytes.remove_prefix(part.size());
      stream_bytes_ += std::ssize(part);
      message_.Append(part);
      if (message_.size() < wanted) break;
      ARROW_ASSIGN_OR_RAISE(std::string message, message_.Take());
      ARROW_RETURN_NOT_OK(
          AsBadInput(stream_->Consume(arrow::Buffer::FromString(std::move(message))),
                     "the Arrow stream is damaged"));
      if (stream_->next_required_size() > cap.bytes()) {
        stream_.reset();
        return Error(Code::kInvalid, "the input is not an Arrow stream, or has a batch of over {}",
                     cap.ToString());
      }
    }
    return Status::OK();
  }

  Status End() {
    if (IsFile()) {
      return AsBadInput(Catching(Code::kInvalid, "the file is damaged", [&] { return ReadFile(); }),
                        kind_ == Kind::kParquet ? "the input is not a whole Parquet file"
                                                : "the input is not a whole Arrow file");
    }
    if (stream_) {
      if (ended_) return Status::OK();
      // The end marker is optional. A stream that stops between two messages ends upon one.
      const Status closed = stream_->schema() != nullptr && stream_bytes_ % 8 == 0 &&
                                    message_.size() == 0 && stream_->next_required_size() == 4
                                ? TakeStream({"\xff\xff\xff\xff\0\0\0\0", 8})
                                : Status::OK();
      return closed.ok() && ended_ ? closed
                                   : Error(Code::kInvalid, "the Arrow stream is cut short");
    }
    if (decoder_) ARROW_RETURN_NOT_OK(decoder_->Decode("", decoded_));
    return sink_.text("");
  }

  Status ReadFile() {
    ARROW_ASSIGN_OR_RAISE(const auto file,
                          spool_ ? arrow::io::ReadableFile::Open(::dup(spool_->file_descriptor()))
                                 : arrow::io::ReadableFile::Open(path_));
    const TakeBatch take = [this](const arrow::RecordBatch& batch, double progress) {
      progress_ = progress;
      return TakeInPieces(batch);
    };
    return kind_ == Kind::kParquet ? ReadParquetFile(file, take) : ReadArrowFile(file, take);
  }

  Status TakeInPieces(const arrow::RecordBatch& batch) const {
    // Rows of nulls, or with no columns, take no bytes. A few could ask for a table without end.
    constexpr int64_t kMostEmptyRows = 1 << 24;
    const int64_t bytes = arrow::util::TotalBufferSize(batch);
    if (batch.num_rows() - kMostEmptyRows > 8 * bytes) {
      return Error(Code::kTooLarge,
                   "a batch has over {} rows that hold nothing; write smaller ones",
                   kMostEmptyRows);
    }
    if (batch.num_rows() > 0) ARROW_RETURN_NOT_OK(batch.ValidateFull());
    const int64_t row_bytes = bytes / (batch.num_rows() + 1) + 1;
    const int64_t rows = std::clamp<int64_t>(kBatchPieceBytes / row_bytes, 1, kPieceRows);
    for (int64_t row = 0; row == 0 || row < batch.num_rows(); row += rows)
      ARROW_RETURN_NOT_OK(sink_.batch(*batch.Slice(row, rows)));
    return Status::OK();
  }

  Status OnSchemaDecoded(std::shared_ptr<arrow::Schema> schema) override {
    ARROW_ASSIGN_OR_RAISE(const auto empty, EmptyBatchOf(schema));
    return sink_.batch(*empty);
  }

  Status OnRecordBatchDecoded(std::shared_ptr<arrow::RecordBatch> batch) override {
    return TakeInPieces(*batch);
  }

  Status OnEOS() override {
    ended_ = true;
    return Status::OK();
  }

  const std::optional<InputFormat> format_;
  std::string encoding_;
  const Unpacker::Sink sink_;
  std::string path_;
  const std::string spool_directory_;

  SpoolBuffer message_;  ///< What has arrived of the bytes that the stream's decoder needs next.
  FirstBytes first_;
  Kind kind_ = Kind::kUnknown;
  std::unique_ptr<TextDecoder> decoder_;
  std::string decoded_;
  std::optional<arrow::ipc::StreamDecoder> stream_;
  int64_t stream_bytes_ = 0;
  bool ended_ = false;
  std::shared_ptr<arrow::io::FileOutputStream> spool_;
  double progress_ = -1;
};

class DecompressingUnpacker final : public Unpacker {
 public:
  DecompressingUnpacker(const InputOptions& options, Sink sink, std::string path,
                        std::string spool_directory)
      : content_(options, std::move(sink), std::move(path), std::move(spool_directory)) {}

  bool IsSated() const override { return content_.IsSated(); }
  double progress() const override { return content_.progress(); }
  int64_t awaited_bytes() const override { return content_.awaited_bytes(); }

  Status Suspend() override {
    std::string().swap(piece_);
    return content_.Suspend();
  }

  Status Feed(std::string_view bytes) override {
    const bool at_end = bytes.empty();
    if (!begun_) {
      if (!first_.Gather(bytes)) return Status::OK();
      ARROW_RETURN_NOT_OK(Begin(bytes));
    }
    if (!bytes.empty()) {
      ARROW_RETURN_NOT_OK(decompressor_
                              ? AsBadInput(Inflate(bytes), "the compressed input is damaged")
                              : content_.Feed(bytes));
    }
    if (!at_end) return Status::OK();
    if (decompressor_ && !decompressor_->IsFinished())
      return Error(Code::kInvalid, "the compressed input is cut short");
    return content_.Feed("");
  }

 private:
  Status Begin(std::string_view start) {
    begun_ = true;
    const bool is_gzip = start.starts_with("\x1f\x8b");
    if (!is_gzip && !start.starts_with("\x28\xb5\x2f\xfd")) return Status::OK();
    content_.ForgetPath();
    ARROW_ASSIGN_OR_RAISE(codec_, arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP
                                                                     : arrow::Compression::ZSTD));
    return codec_->MakeDecompressor().Value(&decompressor_);
  }

  Status Inflate(std::string_view bytes) {
    piece_.resize(kPieceBytes);
    for (bool is_full = false; !bytes.empty() || (is_full && !decompressor_->IsFinished());) {
      // Compressed files may be joined end to end.
      if (decompressor_->IsFinished()) ARROW_RETURN_NOT_OK(decompressor_->Reset());
      ARROW_ASSIGN_OR_RAISE(const auto step,
                            decompressor_->Decompress(
                                std::ssize(bytes), reinterpret_cast<const uint8_t*>(bytes.data()),
                                std::ssize(piece_), reinterpret_cast<uint8_t*>(piece_.data())));
      if (step.bytes_read + step.bytes_written == 0 && !bytes.empty())
        return Status::Invalid("it cannot be read on");
      bytes.remove_prefix(step.bytes_read);
      is_full = step.bytes_written == std::ssize(piece_);
      if (step.bytes_written > 0)
        ARROW_RETURN_NOT_OK(content_.Feed(std::string_view(piece_).substr(0, step.bytes_written)));
    }
    return Status::OK();
  }

  ContentReader content_;
  FirstBytes first_;
  bool begun_ = false;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;
  std::string piece_;
};

}  // namespace

std::unique_ptr<Unpacker> Unpacker::Make(const InputOptions& options, Sink sink, std::string path,
                                         std::string spool_directory) {
  return std::make_unique<DecompressingUnpacker>(options, std::move(sink), std::move(path),
                                                 std::move(spool_directory));
}

}  // namespace tarn
