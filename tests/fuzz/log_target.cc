// The log's own files. An input replaces one, and the log is recovered and read.

#include "targets.h"
#include "tarn/log/file_format.h"
#include "tarn/log/remote_checkpoint.h"
#include "tarn/log/testing.h"
#include "tarn/record/testing.h"

namespace tarn::fuzz {
namespace {

/// By path. The first is no file of the disk's, but a cluster's remote checkpoint.
using LogFiles = std::vector<std::pair<std::string, std::string>>;

void CollectLogFiles(Disk& disk, const std::string& path, LogFiles& files) {
  if (!Must(disk.Stat(path)).is_directory)
    return void(files.emplace_back(path, Must(ReadFile(disk, path))));
  for (const std::string& name : Must(disk.List(path)))
    CollectLogFiles(disk, fmt::format("{}/{}", path, name), files);
}

const LogFiles& SampleLog() {
  static const LogFiles kFiles = [] {
    LogRig rig;
    rig.options.segment_bytes = 200;
    Must(rig.Start());
    for (int32_t sequence = 0; sequence < 6; ++sequence) {
      for (const BucketNumber bucket : {BucketNumber(0), BucketNumber(1)})
        Must(rig.Append(OpaqueBatch(2, std::string(40, 'x'), 7, sequence), bucket));
      if (sequence == 3) Must(rig.log->WriteCheckpointNow());
    }
    RemoteCheckpoint checkpoint{3};
    checkpoint.buckets[{TableId(1)}] = {{.segments = {{Offset(), 100}}, .end_offset = Offset(2)},
                                        {OpaqueBatch(1, "x")}};
    LogFiles files{{"", checkpoint.Encode()}};
    for (const char* folder : {"/log", "/journal"}) CollectLogFiles(rig.disk, folder, files);
    return files;
  }();
  return kFiles;
}

Inputs LogSeeds() {
  Inputs seeds;
  for (const auto& [path, bytes] : SampleLog()) {
    std::string& seed = seeds.emplace_back(WithChoice(seeds.size(), bytes));
    const std::string padding(4096, '\0');
    if (const size_t at = seed.find(padding); at != std::string::npos)
      seed.erase(at, padding.size());
  }
  return seeds;
}

void FixCrc(std::string& bytes, size_t from, size_t size) {
  std::string part = bytes.substr(from, size - 4);
  AppendCrc(part);
  bytes.replace(from, size, part);
}

void FixGroupHeads(std::string& bytes) {
  constexpr size_t kMarkerSize = 8, kCountAt = 16, kFixedSize = 24, kEntrySize = 68;
  for (size_t at = 0; (at = bytes.find("TARNGRP", at)) != std::string::npos;) {
    at += kMarkerSize;
    if (at + kFixedSize > bytes.size()) return;
    const size_t size = kFixedSize + Load<uint32_t>(&bytes[at + kCountAt]) * kEntrySize;
    if (at + size <= bytes.size()) FixCrc(bytes, at, size);
  }
}

/// The first copy of the head also replaces the second.
void RepairCopies(std::string& bytes) {
  if (bytes.size() < 2 * FileFormat::kCopyOverhead) return;
  const auto head = Load<uint64_t>(&bytes[FileFormat::kHeaderSize]);
  if (head > bytes.size() / 2 - FileFormat::kCopyOverhead) return;
  const size_t size = head + FileFormat::kCopyOverhead;
  FixCrc(bytes, FileFormat::kHeaderSize, size - FileFormat::kHeaderSize);
  bytes.replace(bytes.size() - size, size, bytes.substr(0, size));
}

/// Segments are left as they are: their batches have a target of their own.
void FixLogFile(const std::string& path, std::string& bytes) {
  constexpr size_t kAt = FileFormat::kHeaderSize;
  if (path.empty() || path.ends_with(".journal")) FixGroupHeads(bytes);
  if (path.empty() || path.ends_with("checkpoint")) RepairCopies(bytes);
  if (path.ends_with("synced") && bytes.size() >= kAt + 4) FixCrc(bytes, kAt, bytes.size() - kAt);
}

Status RunLogFile(std::string_view input) {
  const std::string& changed = SampleLog()[TakeChoice(input, SampleLog().size())].first;
  std::string replacement(input);
  FixLogFile(changed, replacement);
  if (changed.empty()) return RemoteCheckpoint::Decode(replacement, "the input").status();
  LogRig rig;
  for (const auto& [path, bytes] : std::span(SampleLog()).subspan(1)) {
    Must(MakeDirectories(rig.disk, ParentOf(path)));
    Must(WriteFile(rig.disk, path, path == changed ? replacement : bytes));
  }
  ARROW_RETURN_NOT_OK(rig.Start());
  for (const BucketNumber bucket : {BucketNumber(0), BucketNumber(1)}) {
    const auto log = rig.Bucket(bucket);
    ARROW_RETURN_NOT_OK(log->OffsetAt(rig.time.NowMs()));
    for (Offset offset = log->earliest_offset(); offset < log->durable_offset();) {
      ARROW_ASSIGN_OR_RAISE(const std::string bytes, log->Read(offset, 150));
      const Offset next = Must(SplitBatches(bytes)).at(0).next_offset();
      Require(next > std::exchange(offset, next), "a read moves on");
    }
    rig.Send(OpaqueBatch(1, "x", 7, 6), bucket);
  }
  rig.time.RunReady();
  return Status::OK();
}

}  // namespace

const Target kLogFiles{"log-files", LogSeeds, RunLogFile, 500};

}  // namespace tarn::fuzz
