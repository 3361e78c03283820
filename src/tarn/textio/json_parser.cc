#include "tarn/textio/json_parser.h"

#include <algorithm>
#include <functional>

#include <simdjson.h>

#include "tarn/base/text.h"
#include "tarn/textio/spelling.h"
#include "tarn/textio/value_parser.h"

namespace tarn {
namespace {

using simdjson::ondemand::json_type;
using JsonValue = simdjson::ondemand::value;

Status ReadJsonValue(JsonValue value, const DataType& type, Datum& out, Spelling* spelling);

std::vector<Datum>& PartsOf(Datum& out) {
  auto* reused = std::get_if<std::vector<Datum>>(&out);
  return reused != nullptr ? *reused : out.emplace<std::vector<Datum>>();
}

/// The parser checks only the values that it is asked to read, and these are kept as text.
bool IsJson(std::string_view text) {
  thread_local simdjson::dom::parser checker;
  const simdjson::error_code error = checker.parse(text.data(), text.size()).error();
  return error == simdjson::SUCCESS || error == simdjson::BIGINT_ERROR;
}

Status InField(const Status& status, const Field& field) {
  return status.ok() ? status : WithContext(status, "column " + Excerpt(field.name));
}

/// Without `picked`, an unknown member is an error.
Status ReadJsonRow(JsonValue value, const std::vector<Field>& fields, std::vector<Datum>& parts,
                   Spelling* spelling, RowMembers* picked = nullptr) {
  parts.resize(fields.size());
  std::vector<bool> own_seen;
  std::vector<bool>& seen = picked != nullptr ? picked->given : own_seen;
  seen.assign(fields.size(), false);
  size_t next = 0;
  for (simdjson::ondemand::field member : value.get_object()) {
    const std::string_view name = member.unescaped_key();
    size_t index = next;  // Members usually come in the table's order.
    if (index >= fields.size() || fields[index].name != name) {
      const Result<int> found = MatchField(fields, name);
      if (!found.ok() && picked != nullptr) {
        picked->unknown.emplace_back(name);
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(index, found);
    }
    if (seen[index]) return Error(Code::kInvalid, "column {} is given twice", Excerpt(name));
    seen[index] = true;
    ARROW_RETURN_NOT_OK(InField(
        ReadJsonValue(member.value(), fields[index].type, parts[index], spelling), fields[index]));
    next = index + 1;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!seen[i]) ARROW_RETURN_NOT_OK(InField(SetNull(fields[i].type, parts[i]), fields[i]));
  }
  return Status::OK();
}

Status ReadJsonMap(JsonValue value, const DataType& type, std::vector<Datum>& parts,
                   Spelling* spelling) {
  parts.clear();
  for (simdjson::ondemand::field member : value.get_object()) {
    const std::string_view key = member.unescaped_key();
    const DataType& key_type = type.children[0].type;
    ARROW_RETURN_NOT_OK(spelling != nullptr ? spelling->Parse(key, key_type, parts.emplace_back())
                                            : ParseScalar(key, key_type, parts.emplace_back()));
    ARROW_RETURN_NOT_OK(
        ReadJsonValue(member.value(), type.children[1].type, parts.emplace_back(), spelling));
  }
  return CheckKeysDiffer(parts);
}

Status ReadJsonValue(JsonValue value, const DataType& type, Datum& out, Spelling* spelling) {
  const json_type found = value.type();
  if (found == json_type::null && value.is_null().value()) return SetNull(type, out);
  if (!type.IsNested()) {
    if (found == json_type::string) {
      const std::string_view text = value.get_string();
      return spelling != nullptr ? spelling->Parse(text, type, out) : ParseScalar(text, type, out);
    }
    const bool structured = found == json_type::object || found == json_type::array;
    return ParseBareJson(Trim(structured ? value.raw_json().value() : value.raw_json_token()), type,
                         out, spelling);
  }
  const bool wants_array = type.kind == TypeKind::kArray;
  if (found != (wants_array ? json_type::array : json_type::object)) {
    return Error(Code::kInvalid, "expected a JSON {}", wants_array ? "array" : "object");
  }
  std::vector<Datum>& parts = PartsOf(out);
  if (type.kind == TypeKind::kRow) return ReadJsonRow(value, type.children, parts, spelling);
  if (type.kind == TypeKind::kMap) return ReadJsonMap(value, type, parts, spelling);
  parts.clear();
  for (JsonValue element : value.get_array()) {
    ARROW_RETURN_NOT_OK(
        ReadJsonValue(element, type.children[0].type, parts.emplace_back(), spelling));
  }
  return Status::OK();
}

JsonPart PartOf(std::string_view name, JsonValue value) {
  using enum JsonPart::Kind;
  const json_type found = value.type();
  JsonPart part{std::string(name)};
  if (found == json_type::string) {
    part.kind = kString;
    part.text = value.get_string().value();
  } else if (found == json_type::object || found == json_type::array) {
    part.kind = found == json_type::object ? kObject : kArray;
    part.text = Trim(value.raw_json().value());
  } else if (found != json_type::null || !value.is_null().value()) {
    part.kind = kBare;
    part.text = Trim(value.raw_json_token());
  }
  return part;
}

}  // namespace

const JsonPart& MemberOf(const std::vector<JsonPart>& members, std::string_view name) {
  static const JsonPart kNothing;
  const auto found = std::ranges::find(members, name, &JsonPart::name);
  return found == members.end() ? kNothing : *found;
}

// Python writes NaN and Infinity bare. They are not JSON, but they are not ambiguous.
Status ParseBareJson(std::string_view text, const DataType& type, Datum& out, Spelling* spelling) {
  const bool is_text = type.kind == TypeKind::kString || type.kind == TypeKind::kChar;
  if (is_text && !IsJson(text)) return Error(Code::kInvalid, "{} is not valid JSON", Excerpt(text));
  if (type.kind == TypeKind::kBytes || type.kind == TypeKind::kBinary)
    return Error(Code::kInvalid, "{} is not a base64 string", Excerpt(text));
  const bool is_instant = type.kind == TypeKind::kTimestamp || type.kind == TypeKind::kTimestampLtz;
  return is_instant && spelling != nullptr ? spelling->Parse(text, type, out)
                                           : ParseScalar(text, type, out);
}

struct JsonParser::State {
  /// Gives `read` the array or the object that is all of `text`.
  template <typename Read>
  Status With(std::string_view text, std::string_view expected, const Read& read) {
    padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    try {
      simdjson::ondemand::document document =
          parser.iterate(padded.data(), text.size(), padded.size());
      if (document.is_scalar())
        return Error(Code::kInvalid, "{} is not a JSON {}", Excerpt(text), expected);
      ARROW_RETURN_NOT_OK(read(document.get_value().value()));
      return document.at_end() ? Status::OK()
                               : Error(Code::kInvalid, "there is more after the JSON value");
    } catch (const simdjson::simdjson_error& error) {
      return Error(Code::kInvalid, "{} is not valid JSON ({})", Excerpt(text), error.what());
    }
  }

  simdjson::ondemand::parser parser;
  std::string padded;
  Spelling* spelling = nullptr;
};

JsonParser::JsonParser(Spelling* spelling) : state_(std::make_unique<State>()) {
  state_->spelling = spelling;
}

JsonParser::~JsonParser() = default;

void JsonParser::FreeBuffers() {
  Spelling* const spelling = state_->spelling;
  state_ = std::make_unique<State>();
  state_->spelling = spelling;
}

Status JsonParser::Parse(std::string_view text, const DataType& type, Datum& out) {
  return state_->With(
      text, type.kind == TypeKind::kArray ? "array" : "object",
      [&](JsonValue value) { return ReadJsonValue(value, type, out, state_->spelling); });
}

Status JsonParser::Pick(std::string_view text, const DataType& type, Datum& out,
                        RowMembers& members) {
  members.unknown.clear();
  return state_->With(text, "object", [&](JsonValue value) {
    if (value.type().value() != json_type::object)
      return Error(Code::kInvalid, "expected a JSON object");
    return ReadJsonRow(value, type.children, PartsOf(out), state_->spelling, &members);
  });
}

Result<std::vector<JsonPart>> JsonParser::Split(std::string_view text) {
  std::vector<JsonPart> parts;
  ARROW_RETURN_NOT_OK(state_->With(text, "object", [&](JsonValue value) {
    if (value.type().value() == json_type::array) {
      for (JsonValue element : value.get_array()) parts.push_back(PartOf("", element));
      return Status::OK();
    }
    for (simdjson::ondemand::field member : value.get_object()) {
      const std::string_view name = member.unescaped_key();
      parts.push_back(PartOf(name, member.value()));
    }
    return Status::OK();
  }));
  return parts;
}

}  // namespace tarn
