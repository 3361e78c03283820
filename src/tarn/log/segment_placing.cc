// How a large batch gets into its segment with one write and no copy.
//
// Direct I/O takes whole blocks from whole pages of memory. So the batch is padded until it lies in
// its blocks as it lies in its pages, and only its two ends are copied.

#include <array>

#include "tarn/log/lost_batches.h"
#include "tarn/log/padding.h"
#include "tarn/log/segment.h"
#include "tarn/store/block_buffer.h"

namespace tarn {
namespace {

/// The whole pages of memory that a batch covers after its header.
std::string_view WholePagesOf(std::string_view batch) {
  const auto address = reinterpret_cast<uintptr_t>(std::to_address(batch.begin()));
  const size_t start = RoundUpToBlock(address + BatchView::kHeaderSize) - address;
  if (batch.size() < start + File::kBlockBytes) return batch.substr(batch.size());
  return batch.substr(start, (batch.size() - start) / File::kBlockBytes * File::kBlockBytes);
}

/// Where the padding before a batch starts.
uint64_t StartOfPadding(uint64_t start) {
  return std::max<uint64_t>(start, FileFormat::kHeaderSize);
}

}  // namespace

SegmentPlace Segment::PlacementOf(std::string_view batch, Offset segment, uint64_t size) {
  const uint64_t start = PadTo(size);
  const auto address = reinterpret_cast<uintptr_t>(std::to_address(batch.begin()));
  return {segment, start,
          WholePagesOf(batch).empty() ? StartOfPadding(start)
                                      : PadTo(StartOfPadding(start), address % File::kBlockBytes)};
}

uint64_t Segment::EndOf(const SegmentPlace& placement, size_t batch_size) {
  return PadTo(placement.position + batch_size);
}

Result<std::shared_ptr<File>> Segment::Place(std::string_view batch,
                                             const SegmentPlace& placement) const {
  const bool begins = placement.start == 0;
  ARROW_ASSIGN_OR_RAISE(auto file, begins ? files_->Create(data_path(), kSegmentFormat) : Open());
  const std::string_view pages = WholePagesOf(batch);
  const size_t head_size = pages.begin() - batch.begin();
  const uint64_t end = EndOf(placement, batch.size());
  std::string sealed(batch.substr(0, kSealedBytes));
  ToggleSeal(sealed.data());

  BlockBuffer ends(end - placement.start - pages.size());
  if (begins) ends.Add(kSegmentFormat.Header());
  ends.Add(MakePadding(placement.position - StartOfPadding(placement.start)));
  ends.Add(sealed);
  ends.Add(batch.substr(kSealedBytes, head_size - kSealedBytes));
  const size_t before_pages = pages.empty() ? 0 : ends.view().size();
  ends.Add(batch.substr(head_size + pages.size()));
  ends.Add(MakePadding(end - placement.position - batch.size()));
  const std::array parts{ends.view().substr(0, before_pages), pages,
                         ends.view().substr(before_pages)};
  ARROW_RETURN_NOT_OK(file->WriteBlocks(placement.start, parts));
  return file;
}

Result<SharedBytes> Segment::ReadPlaced(BatchView header, const SegmentPlace& placement) const {
  std::string batch(header.size(), '\0');
  // A file without a sound header would be replaced, though it has the only copy of its batches.
  const auto file = files_->OpenMending(data_path(), kSegmentFormat);
  ARROW_RETURN_NOT_OK(IgnoreMissing(file.status()));
  if (file.ok()) ARROW_RETURN_NOT_OK((*file)->ReadAt(placement.position, batch));
  ToggleSeal(batch.data());
  if (!batch.starts_with(header.bytes()) || BatchView(batch).ComputeCrc() != header.crc()) {
    header.bytes().copy(batch.data(), BatchView::kHeaderSize);
    MarkLost(batch);
  }
  return SharedBytes(std::move(batch));
}

bool Segment::IsFollowedBy(const SegmentPlace& placement) const {
  return placement.segment == info_.base_offset && placement.start == PadTo(info_.size);
}

Status Segment::Adopt(std::string_view batch, const SegmentPlace& placement,
                      const PageCrcs& known) {
  if (placement.start > info_.size) {
    ARROW_ASSIGN_OR_RAISE(const auto file, Open());
    ARROW_RETURN_NOT_OK(file->Write(info_.size, MakePadding(placement.start - info_.size)));
  }
  std::string sealed(batch.substr(0, kSealedBytes));
  ToggleSeal(sealed.data());
  const std::array<std::string_view, 2> parts{sealed, batch.substr(kSealedBytes)};
  if (!IsLost(BatchView(batch))) (void)AppendChecksums(placement.position, parts, known);
  SegmentInfo grown = info_;
  std::string index;
  Advance(grown, BatchView(batch), EndOf(placement, batch.size()), index);
  if (!index.empty()) ARROW_RETURN_NOT_OK(AppendIndex(index, grown));
  info_ = grown;
  return Status::OK();
}

}  // namespace tarn
