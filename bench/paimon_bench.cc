// The native half of ./dev bench paimon: drives a Paimon table with no server around it, so that
// the process's memory is the table's. Each command prints one JSON object.

#include <malloc.h>

#include <fstream>
#include <random>

#include <arrow/record_batch.h>

#include "tarn/base/text.h"
#include "tarn/paimon/catalog.h"
#include "tarn/store/local_object_store.h"

namespace tarn {
namespace {

class KeyTable {
 public:
  /// The options are Paimon's, as KEY=VALUE.
  KeyTable(const std::string& directory, std::span<const std::string> options)
      : scratch_{disk_.get(), directory + "/scratch"},
        catalog_(paimon::MakeCatalog({*store_, clock_, random_, nullptr, scratch_}, directory)) {
    source_.descriptor.schema = {
        {{"id", {TypeKind::kBigInt, false}}, {"payload", {TypeKind::kBytes}}}, {"id"}};
    for (const std::string& option : options) {
      const auto parts = SplitList(option, '=');
      source_.descriptor.custom_properties["paimon." + parts.at(0)] = parts.at(1);
    }
  }

  Status Open() {
    ARROW_RETURN_NOT_OK(catalog_->Create(source_));
    table_ = catalog_->Open(source_);
    return table_->Refresh().status();
  }

  /// Writes the keys from 0 to `keys`, each once, in an order that makes every file overlap.
  Status Write(int64_t keys, size_t payload_bytes) {
    constexpr int64_t kPrime = 2'147'483'647;
    ARROW_ASSIGN_OR_RAISE(
        const auto builder,
        BatchBuilder::Make(ToArrowSchema(LakeColumns(source_.descriptor.schema))));
    std::mt19937_64 noise(keys);
    for (int64_t done = 0; done < keys;) {
      ARROW_ASSIGN_OR_RAISE(const auto writer, table_->NewWriter(1, stop_));
      TaskWriter& task = writer->task(0);
      ARROW_RETURN_NOT_OK(task.StartBucket("", BucketNumber(0), false));
      while (done < keys && !task.IsFull()) {
        for (; done < keys && builder->rows() < 4096; ++done) {
          std::string payload;
          while (payload.size() < payload_bytes) Put(payload, noise());
          ARROW_RETURN_NOT_OK(
              builder->Append({done * kPrime % keys, payload, int64_t{0}, done, int64_t{0}}));
        }
        ARROW_ASSIGN_OR_RAISE(const RowsPtr rows, builder->Finish());
        ARROW_RETURN_NOT_OK(task.Write({rows}));
      }
      ARROW_RETURN_NOT_OK(task.End());
      ARROW_RETURN_NOT_OK(writer->Finish());
      ARROW_RETURN_NOT_OK(Committed(writer->Commit({1})));
    }
    return Status::OK();
  }

  Status Compact() {
    ARROW_ASSIGN_OR_RAISE(const auto work,
                          table_->PlanCompaction({.full = true, .scratch = scratch_}));
    if (work == nullptr) return Error(Code::kInvalid, "there is nothing to merge");
    ARROW_RETURN_NOT_OK(work->Rewrite(stop_));
    return Committed(work->Commit({1}));
  }

 private:
  Status Committed(const Result<CommitResult>& result) {
    ARROW_RETURN_NOT_OK(result);
    return result->cause & table_->Refresh().status();
  }

  const std::atomic<bool> stop_ = false;
  SystemClock clock_;
  SystemRandom random_;
  const std::unique_ptr<Disk> disk_ = MakePosixDisk();
  const std::unique_ptr<ObjectStore> store_ = MakeLocalObjectStore(*disk_, random_);
  const Scratch scratch_;
  const std::unique_ptr<LakeCatalog> catalog_;
  LakeSource source_{{"fluss", "t"}, "bench"};
  std::unique_ptr<LakeTable> table_;
};

int64_t HeapBytes() {
  const auto heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int64_t PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  int64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

Status Run(const std::vector<std::string>& args) {
  const bool writes = args.size() >= 4 && args[0] == "write";
  if (!writes && (args.size() < 2 || args[0] != "compact")) {
    return Error(Code::kInvalid,
                 "usage: paimon_bench write DIRECTORY KEYS PAYLOAD_BYTES [OPTION=VALUE]... | "
                 "compact DIRECTORY [OPTION=VALUE]...");
  }
  KeyTable table(args[1], std::span(args).subspan(writes ? 4 : 2));
  ARROW_RETURN_NOT_OK(table.Open());
  const int64_t heap = HeapBytes();
  const int64_t peak = PeakResidentBytes();
  ARROW_RETURN_NOT_OK(writes ? table.Write(ParseNumber<int64_t>(args[2]).value_or(1),
                                           ParseNumber<size_t>(args[3]).value_or(0))
                             : table.Compact());
  fmt::print("{{\"kept_bytes\": {}, \"peak_bytes\": {}}}\n", HeapBytes() - heap,
             PeakResidentBytes() - peak);
  return Status::OK();
}

}  // namespace
}  // namespace tarn

int main(int argc, char** argv) {
  const tarn::Status status = tarn::Catching(tarn::Code::kUnknown, "paimon_bench",
                                             [&] { return tarn::Run({argv + 1, argv + argc}); });
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}
