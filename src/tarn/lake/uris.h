#pragma once

#include <string_view>

namespace tarn {

/// The name of a file in its folder.
inline std::string_view BaseName(std::string_view uri) { return uri.substr(uri.rfind('/') + 1); }

/// Whether a hidden file was left by a write of Tarn's to a local disk that was cut short.
inline bool IsUnfinishedWrite(std::string_view name) {
  constexpr std::string_view kShape = ".01234567-0123-0123-0123-0123456789ab.tmp";
  return name.size() == kShape.size() && name.starts_with('.') && name.ends_with(".tmp") &&
         name.find_first_not_of("0123456789abcdef-", 1) == kShape.rfind('.');
}

/// The name of the file whose checksum Hadoop keeps in a hidden file of this name, or else `name`.
inline std::string_view ChecksummedName(std::string_view name) {
  const bool is_checksum = name.size() > 5 && name.starts_with('.') && name.ends_with(".crc");
  return is_checksum ? name.substr(1, name.size() - 5) : name;
}

}  // namespace tarn
