#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace tarn {

/// An integer with a meaning. It is made only by naming its type, so that neither a plain number
/// nor one with another meaning can be passed for it, and two meanings cannot be compared. It reads
/// as a plain number wherever one is wanted, as in a message, an index or a stored field.
template <class Tag, std::integral Int>
class TypedInt {
 public:
  constexpr TypedInt() = default;
  explicit constexpr TypedInt(Int value) : value_(value) {}
  template <class OtherTag, class OtherInt>
  explicit TypedInt(TypedInt<OtherTag, OtherInt>) = delete;

  static constexpr TypedInt Max() { return TypedInt(std::numeric_limits<Int>::max()); }
  constexpr Int value() const { return value_; }
  constexpr operator Int() const { return value_; }
  /// Without this, `is_empty ? 0 : offset` would silently cut the offset to an int.
  template <std::integral Narrower>
    requires(sizeof(Narrower) < sizeof(Int))
  operator Narrower() const = delete;

  friend constexpr auto operator<=>(TypedInt, TypedInt) = default;
  friend constexpr bool operator==(TypedInt left, std::integral auto right) {
    return std::cmp_equal(left.value_, right);
  }
  friend constexpr std::strong_ordering operator<=>(TypedInt left, std::integral auto right) {
    if (left == right) return std::strong_ordering::equal;
    return std::cmp_less(left.value_, right) ? std::strong_ordering::less
                                             : std::strong_ordering::greater;
  }
  template <class OtherTag, class OtherInt>
    requires(!std::is_same_v<Tag, OtherTag>)
  friend bool operator==(TypedInt, TypedInt<OtherTag, OtherInt>) = delete;
  template <class OtherTag, class OtherInt>
    requires(!std::is_same_v<Tag, OtherTag>)
  friend std::strong_ordering operator<=>(TypedInt, TypedInt<OtherTag, OtherInt>) = delete;

  /// A number of steps can be added or taken away. The distance between two is a plain number.
  constexpr TypedInt operator+(std::integral auto steps) const {
    return TypedInt(static_cast<Int>(value_ + steps));
  }
  constexpr TypedInt operator-(std::integral auto steps) const {
    return TypedInt(static_cast<Int>(value_ - steps));
  }
  friend constexpr Int operator-(TypedInt to, TypedInt from) { return to.value_ - from.value_; }
  constexpr TypedInt& operator+=(std::integral auto steps) { return *this = *this + steps; }
  constexpr TypedInt& operator++() { return *this += 1; }
  constexpr TypedInt operator++(int) { return TypedInt(value_++); }

  // For fmt and nlohmann::json.
  friend constexpr Int format_as(TypedInt number) { return number.value_; }
  friend void to_json(auto& json, TypedInt number) { json = number.value_; }
  friend void from_json(const auto& json, TypedInt& number) { json.get_to(number.value_); }

 private:
  Int value_ = 0;
};

/// Tables and partitions take their ids from one counter, and none is used twice.
using TableId = TypedInt<struct TableIdTag, int64_t>;
using PartitionId = TypedInt<struct PartitionIdTag, int64_t>;
/// Counts the buckets of a partition, or of a table that has none, from 0.
using BucketNumber = TypedInt<struct BucketNumberTag, int32_t>;
/// The position of a row in the log of its bucket.
using Offset = TypedInt<struct OffsetTag, int64_t>;
/// Counts the schemas that a table has had, from 1. A lake numbers its own schemas separately.
using SchemaId = TypedInt<struct SchemaIdTag, int32_t>;

inline constexpr TableId kNoTable{-1};
inline constexpr PartitionId kNoPartition{-1};
inline constexpr SchemaId kFirstSchema{1};

}  // namespace tarn
