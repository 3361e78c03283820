#include "tarn/tiering/dead_letters.h"

#include <arrow/buffer.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "tarn/base/text.h"
#include "tarn/log/file_format.h"
#include "tarn/record/arrow_batch.h"
#include "tarn/record/log_format.h"

namespace tarn {

Status DeadLetters::Save(const TableRecord& table, BucketId bucket, BatchView batch, Offset from,
                         const Status& cause) {
  ARROW_ASSIGN_OR_RAISE(const Schema schema, table.SchemaOf(batch.schema_id()));
  std::string body(batch.body());
  // Records in a row format were checked when they came, so they can be turned into Arrow.
  if (const auto format = LogRowFormatOf(table.info.descriptor)) {
    ARROW_ASSIGN_OR_RAISE(const auto decoded, BatchDecoder(format, schema.columns).Decode(batch));
    ARROW_ASSIGN_OR_RAISE(const auto encoded,
                          EncodeArrowBatch(*decoded.rows, SchemaId(0), nullptr));
    body = BatchView(encoded).body();
  }
  const auto metadata =
      arrow::key_value_metadata({"tarn.version", "tarn.base-offset", "tarn.cause"},
                                {"1", fmt::to_string(batch.base_offset()), cause.message()});
  ARROW_ASSIGN_OR_RAISE(
      const auto header,
      arrow::ipc::SerializeSchema(*ToArrowSchema(schema.columns)->WithMetadata(metadata)));
  const std::string partition =
      bucket.partition == kNoPartition ? "" : fmt::format("p{}_", bucket.partition);
  // Readers of the stream stop at its end marker, and never see the checksum.
  std::string bytes = header->ToString() + body;
  Put(bytes, uint64_t{0xffffffff});
  AppendCrc(bytes);
  return store_.Put(fmt::format("{}/{}{}-{}-{}.arrows", directory_, partition, bucket.bucket, from,
                                batch.next_offset() - 1),
                    bytes);
}

Result<int64_t> DeadLetters::CountRows() {
  ARROW_ASSIGN_OR_RAISE(const auto names, store_.List(directory_, ""));
  int64_t rows = 0;
  for (const std::string& name : names) {
    const auto parts = SplitList(name.substr(0, name.find('.')), '-');
    if (parts.size() != 3 || !name.ends_with(".arrows")) continue;
    rows += ParseNumber<int64_t>(parts[2]).value_or(-1) -
            ParseNumber<int64_t>(parts[1]).value_or(0) + 1;
  }
  return rows;
}

Result<size_t> DeadLetters::Verify() {
  ARROW_ASSIGN_OR_RAISE(auto names, store_.List(directory_, ""));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".arrows"); });
  for (const std::string& name : names) {
    const std::string uri = fmt::format("{}/{}", directory_, name);
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, store_.Get(uri));
    if (!EndsWithCrc(bytes)) return Error(Code::kCorrupt, "{} is damaged", uri);
  }
  return names.size();
}

}  // namespace tarn
