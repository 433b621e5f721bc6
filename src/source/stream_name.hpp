#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tailrace/stream_options.hpp"

namespace tailrace::source {

inline constexpr std::string_view file_scheme = "file://";

/// Whether it names a file of records, and not a stream in AWS.
bool is_file_address(std::string_view address);

/// The name in a stream's ARN, or the text itself if it is no ARN.
std::string_view stream_name_of(std::string_view address);

/// As much of KCL's identifier `ACCOUNT:NAME:EPOCH` as a name, an ARN or such an identifier tells.
struct StreamName {
  /// Throws `Errc::invalid_argument` for what is none of the three.
  explicit StreamName(std::string_view text);

  /// Whether they agree in every part that both know.
  bool matches(const StreamName& other) const;

  std::string account;
  std::string name;
  std::string epoch;
};

/// Throws `Errc::invalid_argument` for an impossible name, or a stream that is there twice.
void check_stream_list(std::span<const StreamOptions> list);

}  // namespace tailrace::source
