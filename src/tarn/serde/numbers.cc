#include "tarn/serde/numbers.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <string>
#include <string_view>

#include <arrow/type.h>

#include "tarn/base/text.h"

namespace tarn {
namespace {

/// `digits` times ten to the power of `exponent`.
struct Scaled {
  Int128 digits;
  int exponent;
};

constexpr Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

template <typename Real>
Scaled ShortestDecimalOf(Real real) {
  char buffer[32];
  const char* end =
      std::to_chars(buffer, std::end(buffer), std::abs(real), std::chars_format::scientific).ptr;
  const std::string_view text(buffer, end - buffer);  // Such as 1.25e+02.
  const size_t e = text.find('e');
  Scaled scaled{0, 1 + ParseNumber<int>(text.substr(e + (text[e + 1] == '+' ? 2 : 1))).value_or(0)};
  for (const char digit : text.substr(0, e)) {
    if (digit != '.') scaled = {scaled.digits * 10 + (digit - '0'), scaled.exponent - 1};
  }
  if (real < 0) scaled.digits = -scaled.digits;
  return scaled;
}

/// The number in units of 10^-scale, if that is whole and has at most `precision` digits.
std::optional<Int128> Rescaled(Scaled number, int precision, int scale) {
  if (number.digits == 0) return 0;
  int shift = number.exponent + scale;
  for (; shift < 0 && number.digits % 10 == 0; ++shift) number.digits /= 10;
  if (shift < 0 || shift > precision) return std::nullopt;
  const Int128 limit = PowerOfTen(precision - shift);
  if (number.digits <= -limit || number.digits >= limit) return std::nullopt;
  return number.digits * PowerOfTen(shift);
}

template <typename Real>
std::optional<Datum> RealOfExact(Scaled number, bool rounds) {
  // Arithmetic with a power of ten would round twice.
  const std::optional<Real> real =
      number.exponent == 0
          ? static_cast<Real>(number.digits)
          : ParseNumber<Real>(fmt::format("{}e{}", number.digits, number.exponent));
  if (!real) return std::nullopt;
  const auto is_exact = [&] {
    return number.exponent == 0
               ? static_cast<Int128>(*real) == number.digits
               : Rescaled(ShortestDecimalOf(*real), 38, -number.exponent) == number.digits;
  };
  if (!rounds && !is_exact()) return std::nullopt;
  return Datum(double{*real});
}

std::optional<Datum> FloatOfDouble(double real, bool rounds) {
  const double nearest = static_cast<float>(real);
  const bool is_in_range = nearest != 0 && std::isfinite(nearest);
  if (nearest == real || std::isnan(real) || (rounds && is_in_range)) return Datum(nearest);
  return std::nullopt;
}

int64_t LargestOf(TypeKind integer) {
  switch (integer) {
    case TypeKind::kTinyInt:
      return INT8_MAX;
    case TypeKind::kSmallInt:
      return INT16_MAX;
    case TypeKind::kInt:
      return INT32_MAX;
    default:
      return INT64_MAX;
  }
}

}  // namespace

bool AreNumbers(const arrow::DataType& from, const DataType& to) {
  const arrow::Type::type id = from.id();
  return (arrow::is_signed_integer(id) || id == arrow::Type::FLOAT || id == arrow::Type::DOUBLE ||
          id == arrow::Type::DECIMAL128) &&
         to.IsNumber();
}

std::optional<Datum> CastNumber(const Datum& number, const arrow::DataType& from,
                                const DataType& to, bool rounds_to_real) {
  Scaled exact{};
  if (const auto* real = std::get_if<double>(&number)) {
    if (to.kind == TypeKind::kDouble) return number;
    if (to.kind == TypeKind::kFloat) return FloatOfDouble(*real, rounds_to_real);
    // From 10^16 on, a real that is meant as an integer has lost its last digits.
    if (!std::isfinite(*real) || (to.kind != TypeKind::kDecimal && std::abs(*real) >= 1e16))
      return std::nullopt;
    exact = from.id() == arrow::Type::FLOAT ? ShortestDecimalOf(static_cast<float>(*real))
                                            : ShortestDecimalOf(*real);
  } else if (const auto* unscaled = std::get_if<Int128>(&number)) {
    exact = {*unscaled, -static_cast<const arrow::DecimalType&>(from).scale()};
  } else {
    exact = {std::get<int64_t>(number), 0};
  }

  if (to.kind == TypeKind::kFloat) return RealOfExact<float>(exact, rounds_to_real);
  if (to.kind == TypeKind::kDouble) return RealOfExact<double>(exact, rounds_to_real);
  if (to.kind == TypeKind::kDecimal) {
    const std::optional<Int128> unscaled = Rescaled(exact, to.precision, to.scale);
    return unscaled ? std::optional(Datum(*unscaled)) : std::nullopt;
  }
  const std::optional<Int128> whole = exact.exponent == 0 ? exact.digits : Rescaled(exact, 38, 0);
  const int64_t largest = LargestOf(to.kind);
  if (!whole || *whole > largest || *whole < -largest - 1) return std::nullopt;
  return Datum(static_cast<int64_t>(*whole));
}

}  // namespace tarn
