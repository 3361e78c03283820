#include "tarn/cli/bad_rows.h"

#include <filesystem>

#include "tarn/cli/terminal.h"

namespace tarn::cli {

Status BadRows::Open(const std::string& path, const std::string& input_path, bool resumed) {
  path_ = path;
  std::error_code missing;
  if (std::filesystem::equivalent(path, input_path, missing))
    return Error(Code::kInvalid, "--bad-rows names the input; choose another file");
  const auto size = std::filesystem::file_size(path, missing);
  needs_header_ = missing || size == 0;
  if (needs_header_ || resumed) return Status::OK();
  return Error(Code::kInvalid, "{} has rows in it already; remove it, or choose another --bad-rows",
               path);
}

Status BadRows::Add(std::string_view header, std::string_view text, const Status& why) {
  constexpr int64_t kMaxReasons = 20;
  if (!file_.is_open()) file_.open(path_, std::ios::app | std::ios::binary);
  // A further header is told from a row only if it has several names.
  const bool has_several = header.find_first_of(",;|\t") != std::string_view::npos;
  if (header != header_ && (std::exchange(needs_header_, false) || has_several))
    file_ << header << '\n';
  header_ = header;
  if (!(file_ << text << '\n' << std::flush)) {
    return Error(Code::kStorage, "{}; and the row cannot be written to {}: {}", why.message(),
                 path_, std::generic_category().message(errno));
  }
  if (++count_ <= kMaxReasons) PrintNote("dead letter: " + why.message());
  if (count_ == kMaxReasons + 1) PrintNote("dead letter: more rows, which are not listed");
  return Status::OK();
}

}  // namespace tarn::cli
