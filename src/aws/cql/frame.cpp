#include "aws/cql/frame.hpp"

#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::cql {
namespace {

constexpr uint8_t request_version = 0x04;
constexpr uint8_t reply_version = 0x84;
constexpr uint8_t tls_alert = 0x15;
constexpr size_t header_bytes = 9;
constexpr size_t max_body_bytes = size_t{256} << 20;
/// Bounds what a reply can make us allocate: a type takes two bytes on the wire, and a hundred in memory.
constexpr size_t max_types = 1 << 17;

namespace opcode {
constexpr uint8_t error = 0x00, startup = 0x01, ready = 0x02, authenticate = 0x03, options = 0x05, supported = 0x06,
                  query = 0x07, result = 0x08, prepare = 0x09, execute = 0x0a, event = 0x0c, auth_challenge = 0x0e,
                  auth_response = 0x0f, auth_success = 0x10;
}
namespace frame_flag {
constexpr uint8_t compressed = 0x01, traced = 0x02, payload = 0x04, warnings = 0x08;
}
namespace query_flag {
constexpr uint8_t values = 0x01, page_size = 0x04, paging_state = 0x08, timestamp = 0x20;
}
namespace metadata_flag {
constexpr uint32_t one_table = 0x01, more_pages = 0x02, no_columns = 0x04;
}
namespace result_kind {
constexpr int32_t rows = 2, prepared = 4;
}
namespace type_id {
constexpr uint16_t custom = 0x00, list = 0x20, map = 0x21, set = 0x22, user_defined = 0x30, tuple = 0x31;
}

/// By type id, from 1.
constexpr auto scalar_kinds = [] {
  using enum Kind;
  return std::array{ascii, bigint, blob,   boolean,  counter, decimal, float64, float32,  int32,   text,    timestamp,
                    uuid,  text,   varint, timeuuid, inet,    date,    time,    smallint, tinyint, duration};
}();

std::string with_length(std::string_view bytes) {
  std::string out;
  append_cell(out, bytes);
  return out;
}

std::string with_parameters(std::string out, const Values& values, const QueryOptions& options) {
  append(out, std::to_underlying(options.consistency));
  append(out, static_cast<uint8_t>((values.count > 0 ? query_flag::values : 0) |
                                   (options.page_rows > 0 ? query_flag::page_size : 0) |
                                   (options.paging_state ? query_flag::paging_state : 0) |
                                   (options.timestamp ? query_flag::timestamp : 0)));
  if (values.count > 0) append(out, values.count);
  out += values.bytes;
  if (options.page_rows > 0) append(out, options.page_rows);
  if (options.paging_state) append_cell(out, options.paging_state);
  if (options.timestamp) append(out, *options.timestamp);
  return out;
}

/// Version 4 knows the newer types only by their Java classes. Any other class passes as a blob.
Type custom_type(std::string_view name) {
  constexpr std::string_view floats = ".VectorType(org.apache.cassandra.db.marshal.FloatType";
  if (name.ends_with(".DurationType")) return {.kind = Kind::duration};
  if (!name.contains(floats)) return {.kind = Kind::blob};
  const std::string_view dimension = name.substr(name.rfind(',') + 1);
  return {.kind = Kind::vector,
          .arguments = {{.kind = Kind::float32}},
          .detail = std::string(trim(dimension.substr(0, dimension.find(')'))))};
}

class BodyParser {
 public:
  explicit BodyParser(std::string_view body) : in_(body) {}

  Reply reply(uint8_t code, uint8_t flags) {
    skip_extras(flags);
    switch (code) {
      case opcode::error:
        return Failure{in_.integer<int32_t>(), text()};
      case opcode::authenticate:
        return Authenticate{};
      case opcode::auth_challenge:
        return Challenge{std::string(in_.cell().value_or(""))};
      case opcode::result:
        return result();
      case opcode::ready:
      case opcode::supported:
      case opcode::event:
      case opcode::auth_success:
        return Done{};
      default:
        malformed(fmt::format("the unknown opcode {}", code));
    }
  }

 private:
  std::string text() { return to_valid_utf8(in_.short_bytes()); }

  void skip_strings(int count) {
    while (count-- > 0) in_.short_bytes();
  }

  void skip_extras(uint8_t flags) {
    if ((flags & frame_flag::compressed) != 0) malformed("compression that was not asked for");
    if ((flags & frame_flag::traced) != 0) in_.take(16);
    if ((flags & frame_flag::warnings) != 0) skip_strings(in_.integer<uint16_t>());
    if ((flags & frame_flag::payload) == 0) return;
    for (int left = in_.integer<uint16_t>(); left > 0; --left) {
      in_.short_bytes();
      in_.cell();
    }
  }

  Reply result() {
    const auto kind = in_.integer<int32_t>();
    if (kind == result_kind::rows) return rows();
    if (kind == result_kind::prepared) return prepared();
    return Done{};
  }

  Rows rows() {
    Rows page = result_metadata();
    const size_t count = in_.integer<uint32_t>();
    if (count > 0 && page.columns.empty()) malformed("rows without columns");
    for (size_t left = count * page.columns.size(); left > 0; --left) page.cells.emplace_back(in_.cell());
    return page;
  }

  Prepared prepared() {
    Prepared statement{.id = std::string(in_.short_bytes())};
    const auto flags = in_.integer<uint32_t>();
    const auto count = in_.integer<uint32_t>();
    in_.take(sizeof(uint16_t) * in_.integer<uint32_t>());  // Which variables make up the partition key.
    statement.variables = columns(flags, count);
    statement.columns = result_metadata().columns;
    return statement;
  }

  Rows result_metadata() {
    Rows page;
    const auto flags = in_.integer<uint32_t>();
    const auto count = in_.integer<uint32_t>();
    if ((flags & metadata_flag::more_pages) != 0) page.paging_state = in_.cell();
    if ((flags & metadata_flag::no_columns) == 0) page.columns = columns(flags, count);
    return page;
  }

  std::vector<Column> columns(uint32_t flags, uint32_t count) {
    const bool one_table = (flags & metadata_flag::one_table) != 0;
    if (one_table) skip_strings(2);  // The keyspace and the table.
    std::vector<Column> found;
    while (found.size() < count) {
      if (!one_table) skip_strings(2);
      found.push_back({text(), type(0)});
    }
    return found;
  }

  Type type(int depth) {
    if (depth > max_type_depth || ++types_ > max_types) malformed("types that are too deep or too many");
    const auto id = in_.integer<uint16_t>();
    if (id == type_id::custom) return custom_type(text());
    if (id <= scalar_kinds.size()) return {.kind = scalar_kinds.at(id - 1U)};
    if (id == type_id::list) return container(Kind::list, 1, depth);
    if (id == type_id::set) return container(Kind::set, 1, depth);
    if (id == type_id::map) return container(Kind::map, 2, depth);
    if (id == type_id::tuple) return container(Kind::tuple, in_.integer<uint16_t>(), depth);
    if (id != type_id::user_defined) malformed(fmt::format("the unknown type {}", id));
    in_.short_bytes();  // Its keyspace.
    Type own{.kind = Kind::user_defined, .detail = quote_name(text())};
    for (int left = in_.integer<uint16_t>(); left > 0; --left) {
      own.field_names.push_back(text());
      own.arguments.push_back(type(depth + 1));
    }
    return own;
  }

  Type container(Kind kind, size_t count, int depth) {
    Type outer{.kind = kind};
    while (outer.arguments.size() < count) outer.arguments.push_back(type(depth + 1));
    return outer;
  }

  WireReader in_;
  size_t types_ = 0;
};

}  // namespace

Values& Values::add(CellView cell) {
  ++count;
  append_cell(bytes, cell);
  return *this;
}

Values& Values::add_unset() {
  ++count;
  append(bytes, int32_t{-2});
  return *this;
}

Request Request::startup() {
  Request request{opcode::startup};
  append(request.body, uint16_t{1});
  append_short_bytes(request.body, "CQL_VERSION");
  append_short_bytes(request.body, "3.0.0");
  return request;
}

Request Request::options() { return {opcode::options}; }

Request Request::auth_response(std::string_view token) { return {opcode::auth_response, with_length(token)}; }

Request Request::prepare(std::string_view text) { return {opcode::prepare, with_length(text)}; }

Request Request::query(std::string_view text, const Values& values, const QueryOptions& options) {
  return {opcode::query, with_parameters(with_length(text), values, options)};
}

Request Request::execute(std::string_view id, const Values& values, const QueryOptions& options) {
  std::string body;
  append_short_bytes(body, id);
  return {opcode::execute, with_parameters(std::move(body), values, options)};
}

void Request::append_frame(std::string& out, int16_t stream) const {
  append(out, request_version);
  append(out, uint8_t{0});
  append(out, stream);
  append(out, opcode);
  append_cell(out, body);
}

void FrameReader::add(std::string_view bytes) {
  buffer_.erase(0, std::exchange(start_, 0));
  buffer_ += bytes;
}

std::optional<Frame> FrameReader::next() {
  WireReader in(std::string_view(buffer_).substr(start_));
  if (in.left() == 0) return std::nullopt;
  const auto version = in.integer<uint8_t>();
  if (version == tls_alert) throw Error(Errc::corrupt_data, "it expects TLS", "turn TLS on");
  if (version != reply_version) throw Error(Errc::corrupt_data, "it does not speak CQL version 4", "check the port");
  if (1 + in.left() < header_bytes) return std::nullopt;
  const auto flags = in.integer<uint8_t>();
  const auto stream = in.integer<int16_t>();
  const auto code = in.integer<uint8_t>();
  const size_t length = in.integer<uint32_t>();
  if (length > max_body_bytes) malformed("more than 256 MiB");
  if (in.left() < length) return std::nullopt;
  start_ += header_bytes + length;
  return Frame{stream, BodyParser(in.take(length)).reply(code, flags)};
}

}  // namespace tailrace::cql
