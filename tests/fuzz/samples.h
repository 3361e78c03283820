#pragma once

// Seeded types, values and changes to bytes.

#include "tarn/base/testing.h"
#include "tarn/model/datum.h"
#include "tarn/model/table.h"
#include "tarn/record/split.h"

namespace tarn::fuzz {

using Values = std::vector<Datum>;

/// From what follows the name in CREATE TABLE.
TableDescriptor TableOf(const std::string& definition);

/// Of every kind, nested up to `depth` deep.
std::vector<Field> RandomColumns(SeededRandom& random, int depth);
/// Often at an end of its type's range. There is no NaN, so rows can be compared.
Values RandomRow(SeededRandom& random, const std::vector<Field>& columns);
RowsPtr BatchOf(const std::vector<Field>& columns, const std::vector<Values>& rows);
RowsPtr RandomBatch(SeededRandom& random, const std::vector<Field>& columns, size_t rows);

/// Changes, cuts or repeats a few bytes.
void ChangeBytes(SeededRandom& random, std::string& input);
/// Puts an extreme number in the place of a varint, of Avro or of protobuf.
void ChangeVarint(SeededRandom& random, std::string& input);
/// If the input ends with a JSON object, replaces or removes one value in it, which changes to
/// bytes seldom manage. Otherwise false.
bool ChangeJson(SeededRandom& random, std::string& input);

}  // namespace tarn::fuzz
