#include <cerrno>
#include <system_error>

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include "base/json.hpp"
#include "base/line_reader.hpp"
#include "base/text.hpp"
#include "producer/ordered_writer.hpp"
#include "source/lines/record_line.hpp"
#include "tailrace/producer.hpp"

namespace tailrace {
namespace {

bool has_input(int descriptor, int timeout_millis) {
  pollfd input{.fd = descriptor, .events = POLLIN};
  return ::poll(&input, 1, timeout_millis) > 0;
}

/// A name with dots in it is tried whole before it is taken for a path.
Json find_field(Json object, std::string_view path) {
  if (object.type() != Json::Type::object) return {};
  if (object[path] || !path.contains('.')) return object[path];
  const size_t dot = path.find('.');
  return find_field(object[path.substr(0, dot)], path.substr(dot + 1));
}

class LineSender {
 public:
  LineSender(Producer& producer, const LineInput& input) : producer_(producer), input_(input) {}

  void send_all() {
    while (std::optional<std::string_view> line = lines_.next()) {
      if (lines_.number() == 1) line = without_byte_order_mark(*line);
      if (line->size() > max_line_bytes()) throw too_long();
      if (trim(*line).empty()) continue;
      source::RecordLine record = read_record(*line);
      if (!input_.key_field.empty()) record.partition_key = key_of(record.data);
      producer_.send(std::move(record.data), std::move(record.partition_key));
      if (++records % 1000 == 0 && input_.on_progress) input_.on_progress(records);
    }
  }

  uint64_t records = 0;

 private:
  bool is_json() const { return input_.format == LineInput::Format::json; }

  /// Base64 takes a third more, and the other members need room too.
  size_t max_line_bytes() const { return kinesis::max_record_bytes * (is_json() ? 2 : 1); }

  source::RecordLine read_record(std::string_view line) const {
    if (!is_json()) return {std::string(line)};
    source::RecordLine record;
    try {
      record = source::parse_record_line(line);
    } catch (const Error& error) {
      throw bad_line(error.what());
    }
    if (record.data.size() > kinesis::max_record_bytes)
      throw bad_line(fmt::format("has over {} bytes of data", kinesis::max_record_bytes), Errc::limit_exceeded);
    if (count_characters(record.partition_key) > kinesis::max_key_characters)
      throw bad_line("has a key that is over 256 characters long");
    return record;
  }

  void read_more(std::string& line) {
    constexpr size_t block = size_t{64} << 10;
    constexpr size_t mark_and_cr = 4;  // Neither counts towards the limit.
    const size_t kept = line.size();
    if (kept > max_line_bytes() + mark_and_cr) throw too_long();
    if (!has_input(input_.descriptor, 10)) producer_.flush();
    has_input(input_.descriptor, -1);  // `read` would not wait on a descriptor that is non-blocking.
    line.resize(kept + block);
    const ssize_t count = ::read(input_.descriptor, &line[kept], block);
    if (count < 0) {
      throw Error(Errc::invalid_argument,
                  fmt::format("cannot read {}: {}", input_.name, std::generic_category().message(errno)));
    }
    line.resize(kept + static_cast<size_t>(count));
    if (lines_.number() == 1 && (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")))
      throw Error(Errc::invalid_argument, input_.name + " is UTF-16 text", "save it as UTF-8");
  }

  std::string key_of(std::string_view line) const {
    std::optional<JsonDocument> document;
    try {
      document.emplace(line);
    } catch (const Error&) {
      throw bad_line("is not JSON, which --key-field needs each line to be");
    }
    const Json value = find_field(document->root(), input_.key_field);
    if (!value) throw bad_line(fmt::format("has no value for the key field '{}'", input_.key_field));
    std::string key = value.type() == Json::Type::string ? std::string(value.text()) : value.dump();
    if (key.empty() || count_characters(key) > kinesis::max_key_characters)
      throw bad_line("has a key that is not 1 to 256 characters long");
    return key;
  }

  Error bad_line(std::string_view problem, Errc code = Errc::invalid_argument) const {
    return {code, fmt::format("line {} of {} {}", lines_.number(), input_.name, problem)};
  }
  Error too_long() const {
    return bad_line(fmt::format("is over {} bytes long", max_line_bytes()), Errc::limit_exceeded);
  }

  Producer& producer_;
  const LineInput& input_;
  LineReader lines_{LineReader::LoneCr::is_data, [this](std::string& line) { read_more(line); }};
};

}  // namespace

uint64_t send_lines(Producer& producer, const LineInput& input) {
  LineSender sender(producer, input);
  try {
    sender.send_all();
  } catch (const Error& error) {
    if (error.code() != Errc::invalid_argument && error.code() != Errc::limit_exceeded) throw;
    // What precedes a bad line is stored all the same, so that the user knows exactly where to resume.
    producer.flush();
    throw Error(
        error.code(), error.what(),
        sender.records == 0 ? "nothing was sent" : fmt::format("the {} records before it were sent", sender.records));
  }
  producer.flush();
  return sender.records;
}

}  // namespace tailrace
