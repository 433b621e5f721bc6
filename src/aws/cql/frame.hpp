#pragma once

#include <span>
#include <variant>
#include <vector>

#include "aws/cql/schema.hpp"
#include "aws/cql/wire.hpp"

/// The messages of version 4 of the native protocol, uncompressed.
namespace tailrace::cql {

enum class Consistency : uint16_t { local_quorum = 6, local_one = 10 };

/// The values of a statement's variables, in order.
struct Values {
  Values& add(CellView cell);
  /// Leaves the column as it is, where null would delete it.
  Values& add_unset();

  uint16_t count = 0;
  std::string bytes{};
};

struct QueryOptions {
  Consistency consistency = Consistency::local_quorum;
  /// 0 means no paging.
  int32_t page_rows = 0;
  Cell paging_state{};
  /// Of a write, in microseconds.
  std::optional<int64_t> timestamp{};
};

struct Request {
  uint8_t opcode = 0;
  std::string body{};

  static Request startup();
  static Request options();
  static Request auth_response(std::string_view token);
  static Request query(std::string_view text, const Values& values, const QueryOptions& options);
  static Request prepare(std::string_view text);
  static Request execute(std::string_view id, const Values& values, const QueryOptions& options);

  void append_frame(std::string& out, int16_t stream) const;
};

/// Any success that carries nothing of use to us.
struct Done {};
struct Failure {
  int32_t code = 0;
  std::string message;
};
struct Authenticate {};
struct Challenge {
  std::string token;
};
struct Rows {
  std::vector<Column> columns;
  /// Row after row.
  std::vector<Cell> cells;
  /// Set if there may be more.
  Cell paging_state;

  size_t size() const { return columns.empty() ? 0 : cells.size() / columns.size(); }
  std::span<const Cell> operator[](size_t row) const {
    return std::span(cells).subspan(row * columns.size(), columns.size());
  }
};
struct Prepared {
  std::string id;
  std::vector<Column> variables;
  /// Of its result.
  std::vector<Column> columns;
};

using Reply = std::variant<Done, Failure, Authenticate, Challenge, Rows, Prepared>;

struct Frame {
  /// Negative for an event.
  int16_t stream = 0;
  Reply reply;
};

/// Cuts a server's bytes into frames. A frame may take 256 MiB, and nest its types 32 deep.
class FrameReader {
 public:
  void add(std::string_view bytes);
  /// The next frame that has arrived whole. After it has thrown `Errc::corrupt_data`, the connection is useless.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  size_t start_ = 0;
};

}  // namespace tailrace::cql
