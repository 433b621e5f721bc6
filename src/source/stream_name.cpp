#include "source/stream_name.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::source {

bool is_file_address(std::string_view address) { return to_lower(address).starts_with(file_scheme); }

std::string_view stream_name_of(std::string_view address) {
  return address.starts_with("arn:") ? address.substr(address.find('/') + 1) : address;
}

StreamName::StreamName(std::string_view text) : name(stream_name_of(text)) {
  if (is_file_address(text)) return;
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() == 6 && parts[0] == "arn") account = parts[4];
  if (parts.size() == 3 && parse_number<int64_t>(parts[2]).value_or(0) > 0) {
    account = parts[0];
    name = parts[1];
    epoch = parts[2];
  }
  if (!is_resource_name(name) || (parts.size() > 1 && (account.size() != 12 || !all_digits(account)))) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not a stream's name, ARN or identifier", text),
                "a name has letters, digits, '_', '.' and '-', and an identifier is like 123456789012:orders:1");
  }
}

bool StreamName::matches(const StreamName& other) const {
  const auto agree = [](const std::string& a, const std::string& b) { return a.empty() || b.empty() || a == b; };
  return name == other.name && agree(account, other.account) && agree(epoch, other.epoch);
}

void check_stream_list(std::span<const StreamOptions> list) {
  std::multimap<std::string, StreamName> seen;
  for (const StreamOptions& options : list) {
    const StreamName stream(options.stream);
    const auto [first, last] = seen.equal_range(stream.name);
    if (std::any_of(first, last, [&](const auto& other) { return stream.matches(other.second); })) {
      throw Error(Errc::invalid_argument, fmt::format("stream '{}' is in the list twice", stream.name),
                  "tell streams of one name apart by their ARNs or identifiers");
    }
    seen.emplace(stream.name, stream);
  }
}

}  // namespace tailrace::source
