#include <cstdint>
#include <cstdlib>

#include "aws/cql/composite.hpp"
#include "aws/cql/frame.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace {

using namespace tailrace;

/// Each value must be refused, or else be written as UTF-8 and sort as equal to itself.
void use(const cql::Rows& rows) {
  for (size_t i = 0; i < rows.cells.size(); ++i) {
    const cql::Type& type = rows.columns[i % rows.columns.size()].type;
    JsonWriter out;
    cql::write_json(out, type, rows.cells[i]);
    if (!is_utf8(out.take()) || std::is_neq(cql::compare(type, rows.cells[i], rows.cells[i]))) std::abort();
  }
}

size_t count_frames(std::string_view bytes, size_t piece) {
  cql::FrameReader reader;
  size_t frames = 0;
  try {
    for (size_t start = 0; start < bytes.size(); start += piece) {
      reader.add(bytes.substr(start, piece));
      for (; const std::optional<cql::Frame> frame = reader.next(); ++frames) {
        if (const auto* rows = std::get_if<cql::Rows>(&frame->reply)) use(*rows);
      }
    }
  } catch (const Error& error) {
    if (error.code() != Errc::corrupt_data) std::abort();
  }
  return frames;
}

std::string result_frame(std::string_view body) {
  std::string frame("\x84\0\0\0\x08", 5);
  cql::append_cell(frame, body);
  return frame;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (count_frames(bytes, size) != count_frames(bytes, 3)) std::abort();
  count_frames(result_frame(bytes), SIZE_MAX / 2);

  // Random bytes seldom get as far as a value, so these are also read as a type and then a value of it.
  if (bytes.empty()) return 0;
  const std::string_view type = bytes.substr(1, data[0]);
  std::string body;
  for (const int32_t rows_of_one_column : {2, 1, 1}) cql::append(body, rows_of_one_column);
  for (const char* name : {"keyspace", "table", "column"}) cql::append_short_bytes(body, name);
  body += type;
  cql::append(body, int32_t{1});
  cql::append_cell(body, bytes.substr(1 + type.size()));
  count_frames(result_frame(body), SIZE_MAX / 2);
  return 0;
}
