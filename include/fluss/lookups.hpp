// Reads by primary key. Programs include <fluss.hpp>.
#pragma once

#include "fluss/result.hpp"
#include "fluss/row_reading.hpp"
#include "fluss/row_writing.hpp"

namespace tarn::client {
class KeyReader;
class OpenTable;
}  // namespace tarn::client

namespace fluss {

// In the row that these take, only the key's columns count, each in its place among the table's.

class Lookuper : public detail::Handle<const tarn::client::KeyReader> {
 public:
  Result Lookup(const GenericRow& pk_row, LookupResult& out);
};

class PrefixLookuper : public detail::Handle<const tarn::client::KeyReader> {
 public:
  Result PrefixLookup(const GenericRow& prefix_row, PrefixLookupResult& out);
};

class TableLookup : public detail::Handle<tarn::client::OpenTable> {
 public:
  Result CreateLookuper(Lookuper& out);
};

}  // namespace fluss
