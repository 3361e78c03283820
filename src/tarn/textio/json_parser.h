#pragma once

#include <memory>
#include <string_view>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn {

class Spelling;

/// Reads JSON as values of a known type. An ARRAY is an array; a MAP and a ROW are objects, where a
/// missing field is NULL and an unknown one is an error. A STRING takes any value, as its JSON
/// text. Numbers are read from their digits, so a DECIMAL loses none.
class JsonParser {
 public:
  /// With a spelling, strings are read by it.
  explicit JsonParser(Spelling* spelling = nullptr);
  ~JsonParser();

  /// `type` is nested. Fails with kInvalid.
  Status Parse(std::string_view text, const DataType& type, Datum& out);
  /// As Parse, for a ROW, but passes over the members that it does not have.
  Status Pick(std::string_view text, const DataType& type, Datum& out);

 private:
  struct State;

  Status Read(std::string_view text, const DataType& type, bool picking, Datum& out);
  std::unique_ptr<State> state_;
};

}  // namespace tarn
