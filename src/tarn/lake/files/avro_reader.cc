#include "tarn/lake/files/avro_reader.h"

#include <map>
#include <stdexcept>

#include <arrow/util/compression.h>
#include <nlohmann/json.hpp>

#include "tarn/base/text.h"
#include "tarn/lake/files/avro_writer.h"
#include "tarn/store/immutable_objects.h"

namespace tarn::avro {
namespace {

constexpr size_t kMaxBlockBytes = 256 << 20;
constexpr char kBlockTooLarge[] = "a block decompresses to over 256 MiB";
constexpr int kMaxDepth = 64;
/// Nulls take no bytes, so a file's size alone does not bound its values. A name counts as one for
/// each 16 bytes.
constexpr size_t kMaxValuesOfRecord = 1 << 22, kMaxValuesPerByte = 64;

void Require(bool condition, const char* otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

/// Reads Avro's binary encoding, and throws when the bytes are wrong.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes)
      : reader_(bytes), values_left_(kMaxValuesPerByte * (bytes.size() + 16)) {}

  void StartRecord() { values_of_record_ = 0; }

  void CountValues(size_t count) {
    values_of_record_ += count;
    Require(count <= values_left_ && values_of_record_ <= kMaxValuesOfRecord,
            "a record has too many values");
    values_left_ -= count;
  }

  size_t remaining() const { return reader_.remaining(); }

  std::string_view Fixed(size_t size) {
    const std::string_view bytes = reader_.Take(size);
    Require(reader_.ok(), "it is cut short");
    return bytes;
  }

  int64_t Long() {
    uint64_t zigzag = 0;
    for (int shift = 0;; shift += 7) {
      Require(shift < 64, "a number is too long");
      const auto byte = static_cast<uint8_t>(Fixed(1)[0]);
      zigzag |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
    }
  }

  std::string_view Bytes() { return Fixed(Long()); }

  /// Calls `item` for each item of an array or a map.
  void Items(const std::function<void()>& item) {
    for (int64_t count = Long(); count != 0; count = Long()) {
      if (count < 0) Long();  // The block's size in bytes.
      const uint64_t items = count < 0 ? -static_cast<uint64_t>(count) : count;
      Require(items <= remaining(), "an array is longer than the file");
      for (uint64_t i = 0; i < items; ++i) item();
    }
  }

 private:
  ByteReader reader_;
  size_t values_left_, values_of_record_ = 0;
};

class RecordDecoder {
 public:
  explicit RecordDecoder(const Json& schema) : schema_(schema) { CollectNames(schema); }

  Json Read(Decoder& in) const {
    in.StartRecord();
    return Read(in, schema_, 0);
  }

 private:
  static std::string ShortName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

  void CollectNames(const Json& schema) {
    if (!schema.is_structured()) return;
    if (schema.contains("fields") || schema.contains("size") || schema.contains("symbols")) {
      named_[ShortName(schema.at("name"))] = &schema;
    }
    for (const Json& part : schema) CollectNames(part);
  }

  Json Read(Decoder& in, const Json& schema, int depth) const {
    Require(++depth <= kMaxDepth, "values nest deeper than 64");
    in.CountValues(1);
    if (schema.is_array()) return Read(in, schema.at(in.Long()), depth);
    const Json& kind = schema.is_object() ? schema.at("type") : schema;
    if (!kind.is_string()) return Read(in, kind, depth);
    const auto& type = kind.get_ref<const std::string&>();
    if (type == "null") return nullptr;
    if (type == "int" || type == "long" || type == "enum") return in.Long();
    if (type == "string" || type == "bytes") return in.Bytes();
    if (type == "boolean") return in.Fixed(1)[0] != 0;
    if (type == "float") return Load<float>(&in.Fixed(4)[0]);
    if (type == "double") return Load<double>(&in.Fixed(8)[0]);
    if (type == "fixed") return in.Fixed(schema.at("size"));
    Json value = type == "array" ? Json::array() : Json::object();
    if (type == "array") {
      in.Items([&] { value.push_back(Read(in, schema.at("items"), depth)); });
    } else if (type == "map") {
      in.Items([&] {
        const std::string_view key = in.Bytes();
        value[key] = Read(in, schema.at("values"), depth);
      });
    } else if (type == "record") {
      for (const Json& field : schema.at("fields")) {
        const auto id = field.find("field-id");
        const std::string key =
            id != field.end() ? id->dump() : field.at("name").get<std::string>();
        in.CountValues(key.size() / 16);
        value[key] = Read(in, field.at("type"), depth);
      }
    } else {
      const auto named = named_.find(ShortName(type));
      Require(named != named_.end(), "its schema names an unknown type");
      return Read(in, *named->second, depth);
    }
    return value;
  }

  const Json& schema_;
  std::map<std::string, const Json*> named_;
};

const uint8_t* AsBytes(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

/// Snappy starts with the plain size, and Avro puts a CRC after it.
Result<std::string> DecompressSnappy(std::string_view packed) {
  Require(packed.size() > 4, "a block is cut short");
  size_t size = 0;
  for (size_t i = 0; i < 5; ++i) {
    size |= size_t{AsBytes(packed)[i] & 0x7fU} << (7 * i);
    if (AsBytes(packed)[i] < 0x80) break;
  }
  Require(size <= kMaxBlockBytes, kBlockTooLarge);
  std::string plain(size, '\0');
  ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  ARROW_RETURN_NOT_OK(codec->Decompress(std::ssize(packed) - 4, AsBytes(packed), std::ssize(plain),
                                        reinterpret_cast<uint8_t*>(plain.data())));
  return plain;
}

Result<std::string> Decompress(std::string_view codec_name, std::string_view packed) {
  if (codec_name == "null") return std::string(packed);
  if (codec_name == "snappy") return DecompressSnappy(packed);
  if (codec_name != "deflate" && codec_name != "zstandard") {
    return Error(Code::kCorrupt, "the Avro codec {} is not supported", Excerpt(codec_name));
  }
  arrow::util::GZipCodecOptions raw_deflate;
  raw_deflate.gzip_format = arrow::util::GZipFormat::DEFLATE;
  ARROW_ASSIGN_OR_RAISE(const auto codec,
                        codec_name == "deflate"
                            ? arrow::util::Codec::Create(arrow::Compression::GZIP, raw_deflate)
                            : arrow::util::Codec::Create(arrow::Compression::ZSTD));
  ARROW_ASSIGN_OR_RAISE(const auto stream, codec->MakeDecompressor());
  std::string plain;
  while (!stream->IsFinished()) {
    const size_t have = plain.size();
    Require(have < kMaxBlockBytes, kBlockTooLarge);
    plain.resize(std::min(have + std::max<size_t>(have, 64 << 10), kMaxBlockBytes));
    ARROW_ASSIGN_OR_RAISE(const auto step,
                          stream->Decompress(std::ssize(packed), AsBytes(packed),
                                             static_cast<int64_t>(plain.size() - have),
                                             reinterpret_cast<uint8_t*>(&plain[have])));
    Require(stream->IsFinished() || step.bytes_read + step.bytes_written > 0,
            "a block is cut short");
    packed.remove_prefix(step.bytes_read);
    plain.resize(have + step.bytes_written);
  }
  return plain;
}

Status ReadBlocks(std::string_view bytes, const std::function<Status(const Json&)>& visit) {
  Decoder file(bytes);
  Require(file.Fixed(kMagic.size()) == kMagic, "it is not an Avro file");
  std::map<std::string_view, std::string_view> metadata{{"avro.codec", "null"}};
  file.Items([&] {
    const std::string_view key = file.Bytes();
    metadata[key] = file.Bytes();
  });
  const std::string_view sync = file.Fixed(kSyncSize);
  ARROW_ASSIGN_OR_RAISE(const Json schema,
                        ParseJson(metadata["avro.schema"], Code::kCorrupt, "its schema"));
  const RecordDecoder records(schema);
  while (file.remaining() > 0) {
    const auto count = static_cast<uint64_t>(file.Long());
    ARROW_ASSIGN_OR_RAISE(const std::string plain,
                          Decompress(metadata["avro.codec"], file.Bytes()));
    Require(file.Fixed(kSyncSize) == sync, "a block does not end with the sync marker");
    Require(count <= plain.size(), "a block has more records than bytes");
    Decoder block(plain);
    for (uint64_t i = 0; i < count; ++i) ARROW_RETURN_NOT_OK(visit(records.Read(block)));
    Require(block.remaining() == 0, "a block has bytes after its records");
  }
  return Status::OK();
}

}  // namespace

Status ReadFile(std::string_view bytes, std::string_view name,
                const std::function<Status(const Json&)>& visit) {
  const std::string context = fmt::format("cannot read {}", name);
  return Catching(Code::kCorrupt, context,
                  [&] { return Recode(ReadBlocks(bytes, visit), Code::kCorrupt, context); });
}

Status CutShort(std::string_view name) {
  ForgetImmutable(std::string(name));
  return Error(Code::kCorrupt, "{} is cut short: it holds less than was written", name);
}

}  // namespace tarn::avro
