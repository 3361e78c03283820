#pragma once

// Filters on rows, and what they say about files that are known only by their bounds.

#include <cstdint>
#include <functional>
#include <vector>

#include "tarn/model/datum.h"

namespace tarn {

/// A test of one column that is not nested. As in SQL, NULL passes none but kIsNull. NaN equals
/// itself and is above every number, and -0.0 equals 0.0.
struct Condition {
  enum Test { kIn, kNotIn, kLess, kAtMost, kGreater, kAtLeast, kIsNull, kIsNotNull };

  int column = 0;
  Test test = kIn;
  /// Never NULL, and in the unit that a log batch gives the column. An order test has one.
  std::vector<Datum> values;

  bool Passes(const Datum& value) const;
};

/// A row passes if it passes every condition.
using Filter = std::vector<Condition>;

/// What is known of a column's values in a file. By default, nothing.
struct ValueBounds {
  static ValueBounds Exactly(Datum value);

  /// Every value but NULL and NaN lies between these, ends included. NULL is no bound.
  Datum min, max;
  bool may_have_nulls = true;
  bool may_have_values = true;
  bool may_have_nans = true;  ///< It counts for floating point alone.

  /// For times that count in units of 1/`from` s, bounds in units of 1/`to` s. They allow for the
  /// digits that a coarser unit has lost.
  ValueBounds InUnit(int64_t from, int64_t to) const;
};

/// False only if no value within the bounds passes.
bool MayPass(const Condition& condition, const ValueBounds& bounds);
bool MayPass(const Filter& filter, const std::function<ValueBounds(int column)>& bounds_of);

}  // namespace tarn
