// Numbers, times and keys, as the report spells them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// With thousands separated, and a decimal only for a small number that has one.
std::string figure(double number);
std::string whole_figure(uint64_t number);
/// As in `3 rows`.
std::string counted(uint64_t number, std::string_view noun);
/// As in `3.5 MB`, where a KB is 1,024 bytes.
std::string size_text(uint64_t bytes);
std::string percent(double share);
std::string percent_of(uint64_t part, uint64_t whole);
std::string money(double amount);
std::string time_text(Time time);
/// Shortened if it is long.
std::string key_label(const std::vector<std::string>& key);

}  // namespace tailrace::keys
