#include "tarn/record/arrow_layout.h"

#include <algorithm>

#include <arrow/type.h>

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include "tarn/record/arrow_batch.h"
#include "tarn/record/codecs.h"
#include "tarn/record/ipc_message.h"

namespace tarn {
namespace {

size_t PadTo8(size_t size) { return (size + 7) & ~size_t{7}; }

}  // namespace

ArrowLayout::ArrowLayout(const arrow::Schema& schema) {
  for (const auto& field : schema.fields()) {
    Column column{field, nodes_, 0, buffers_.size(), 0};
    AddNodes(*field->type());
    column.end_node = nodes_;
    column.end_buffer = buffers_.size();
    columns_.push_back(std::move(column));
  }
}

void ArrowLayout::AddNodes(const arrow::DataType& type) {
  const size_t node = nodes_++;
  buffers_.push_back({node, 1, true});
  if (arrow::is_fixed_width(type.id())) {
    buffers_.push_back({node, std::max<int64_t>(type.byte_width() * int64_t{8}, 1), false});
  } else if (type.id() != arrow::Type::STRUCT) {
    buffers_.push_back({node, 32, false, 1});
    if (arrow::is_binary_like(type.id())) buffers_.push_back({node, 0, false});
  }
  for (const auto& child : type.fields()) AddNodes(*child->type());
}

bool ArrowLayout::BufferNeed::Fits(int64_t rows, int64_t nulls, int64_t size,
                                   bool is_nested) const {
  if (nulls < 0 || nulls > rows) return false;
  if (rows == 0 || bits_per_row == 0 || (is_validity && nulls == 0)) return true;
  const int64_t exact = ((rows + extra_rows) * bits_per_row + 7) / 8;
  if (size < exact) return false;
  if (is_validity || std::cmp_less_equal(size, PadTo8(exact))) return true;
  // Arrow's C++ writer leaves up to 64 bytes of a longer array behind a slice.
  const bool is_multiple = !is_nested && bits_per_row > 1 && size % exact == 0;
  return !is_multiple && size <= (exact + 63) / 64 * 64;
}

Status ArrowLayout::Check(BatchView batch, size_t width) const {
  if (batch.count() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const IpcMessage message, IpcMessage::Open(batch.body()));
  const ipc::Batch& header = message.batch();
  const Column& last = columns_[width - 1];
  if (header.nodes()->size() != last.end_node || header.buffers()->size() != last.end_buffer) {
    return Error(Code::kInvalid,
                 "the batch does not match the table's schema: it has {} Arrow arrays and {} "
                 "buffers, not {} and {}",
                 header.nodes()->size(), header.buffers()->size(), last.end_node, last.end_buffer);
  }
  if (const auto* compression = header.compression();
      compression != nullptr && (compression->codec() >> 1 != 0 || compression->method() != 0)) {
    return Error(Code::kInvalid, "the batch's compression is neither zstd nor LZ4");
  }
  int64_t decoded_bytes = 0;
  for (const Column& column : std::span(columns_).first(width)) {
    const ipc::Node& top = message.node(column.first_node);
    if (top.rows() != batch.count() || header.rows() != batch.count()) {
      return Error(Code::kInvalid, "the batch claims {} records, but column '{}' has {} of {} rows",
                   batch.count(), column.field->name(), top.rows(), header.rows());
    }
    if (top.nulls() != 0 && !column.field->nullable()) {
      return Error(Code::kInvalid, "column '{}' is NOT NULL, but the batch has nulls in it",
                   column.field->name());
    }
    for (size_t i = column.first_buffer; i < column.end_buffer; ++i) {
      ARROW_ASSIGN_OR_RAISE(const int64_t size, message.DecodedSize(i));
      if (size > kMaxDecodedBatchBytes - decoded_bytes) {
        return Error(Code::kTooLarge, "the batch decompresses to over {} MiB; send smaller batches",
                     kMaxDecodedBatchBytes >> 20);
      }
      decoded_bytes += size;
      const BufferNeed& need = buffers_[i];
      const ipc::Node& node = message.node(need.node);
      if (node.rows() > kMaxBatchValues) {
        return Error(Code::kTooLarge,
                     "column '{}' has over {} values in one batch; send smaller batches",
                     column.field->name(), kMaxBatchValues);
      }
      if (!need.Fits(node.rows(), node.nulls(), size, need.node != column.first_node)) {
        return Error(Code::kInvalid,
                     "the batch does not match the table's schema: the Arrow buffers of column "
                     "'{}' do not fit its type and row count",
                     column.field->name());
      }
    }
  }
  return message.CheckBuffersAreApart();
}

Status ArrowLayout::CheckProjection(std::span<const int32_t> columns) const {
  if (!columns.empty() && columns.front() >= 0 && std::cmp_less(columns.back(), columns_.size()) &&
      std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end()) {
    return Status::OK();
  }
  return Error(Code::kInvalidProjection,
               "a projection lists one or more column indexes from 0 to {}, ascending, each once",
               columns_.size() - 1);
}

Result<std::string> ArrowLayout::NullBatch(std::span<const int32_t> columns, int32_t rows,
                                           const std::shared_ptr<arrow::util::Codec>& codec) const {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const int32_t index : columns) {
    fields.push_back(columns_[index].field);
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                          arrow::MakeArrayOfNull(fields.back()->type(), rows));
  }
  return EncodeArrowBatch(*arrow::RecordBatch::Make(arrow::schema(fields), rows, arrays),
                          SchemaId(0), codec);
}

Status ArrowLayout::Project(BatchView batch, size_t width, std::span<const int32_t> columns,
                            std::string& out, const PartLoader& load) const {
  const auto need = [&](std::string_view range) { return load ? load(range) : Status::OK(); };
  if (batch.count() == 0) {
    ARROW_RETURN_NOT_OK(need(batch.bytes()));
    out += batch.bytes();
    FinishBatch(out, out.size() - batch.bytes().size());
    return Status::OK();
  }
  const std::string_view head = batch.bytes().substr(0, batch.bytes().size() - batch.body().size());
  ARROW_RETURN_NOT_OK(need(batch.bytes().substr(0, head.size() + IpcMessage::kPrefixSize)));
  ARROW_RETURN_NOT_OK(need(IpcMessage::MetadataOf(batch.body())));
  ARROW_ASSIGN_OR_RAISE(const IpcMessage message, IpcMessage::Open(batch.body()));
  std::vector<ipc::Node> nodes;
  std::vector<ipc::Span> spans;
  std::vector<std::string_view> buffers;
  int64_t body_size = 0;
  const auto take = [&](const IpcMessage& from, const Column& column) -> Status {
    for (size_t i = column.first_node; i < column.end_node; ++i) nodes.push_back(from.node(i));
    for (size_t i = column.first_buffer; i < column.end_buffer; ++i) {
      ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), from.Buffer(i));
      spans.emplace_back(body_size, std::ssize(buffers.back()));
      body_size += static_cast<int64_t>(PadTo8(buffers.back().size()));
    }
    return Status::OK();
  };
  for (; !columns.empty() && std::cmp_less(columns.front(), width); columns = columns.subspan(1)) {
    ARROW_RETURN_NOT_OK(take(message, columns_[columns.front()]));
  }
  for (const std::string_view buffer : buffers) ARROW_RETURN_NOT_OK(need(buffer));
  std::string nulls;
  if (!columns.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto codec, message.Codec());
    ARROW_ASSIGN_OR_RAISE(nulls, NullBatch(columns, batch.count(), codec));
    ARROW_ASSIGN_OR_RAISE(const IpcMessage filler, IpcMessage::Open(BatchView(nulls).body()));
    ARROW_RETURN_NOT_OK(take(
        filler, {nullptr, 0, filler.batch().nodes()->size(), 0, filler.batch().buffers()->size()}));
  }

  flatbuffers::FlatBufferBuilder builder;
  flatbuffers::Offset<ipc::Compression> compression;
  if (const auto* original = message.batch().compression()) {
    compression = ipc::CreateCompression(builder, original->codec(), original->method());
  }
  const auto header = ipc::CreateBatchDirect(builder, batch.count(), &nodes, &spans, compression);
  builder.Finish(ipc::CreateMessage(builder, message.root().version(), ipc::Header::Batch,
                                    header.Union(), body_size));
  buffers.emplace(buffers.begin(), reinterpret_cast<const char*>(builder.GetBufferPointer()),
                  builder.GetSize());

  const size_t start = out.size();
  out += head;
  Put(out, IpcMessage::kContinuation);
  Put(out, static_cast<uint32_t>(PadTo8(builder.GetSize())));
  for (const std::string_view buffer : buffers)
    out.append(buffer).append(PadTo8(buffer.size()) - buffer.size(), '\0');
  FinishBatch(out, start);
  return Status::OK();
}

}  // namespace tarn
