#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/model/data_type.h"
#include "tarn/model/datum.h"

namespace tarn {

class Spelling;

/// An object's member, or an array's element.
struct JsonPart {
  enum class Kind { kNull, kBare, kString, kArray, kObject };

  bool IsNested() const { return kind >= Kind::kArray; }

  std::string name;
  Kind kind = Kind::kNull;
  std::string text;  ///< A string's characters, nothing for null, and otherwise the JSON.
};

/// A null one if there is none.
const JsonPart& MemberOf(const std::vector<JsonPart>& members, std::string_view name);

/// Which members an object had.
struct RowMembers {
  std::vector<bool> given;  ///< For each column.
  std::vector<std::string> unknown;
};

/// Reads JSON that is neither null nor a string as a type that is not nested. `spelling` may be
/// null.
Status ParseBareJson(std::string_view text, const DataType& type, Datum& out, Spelling* spelling);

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
  Status Pick(std::string_view text, const DataType& type, Datum& out, RowMembers& members);
  /// The members of an object, or the elements of an array.
  Result<std::vector<JsonPart>> Split(std::string_view text);
  /// Gives back the memory that the longest text so far has taken.
  void FreeBuffers();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tarn
