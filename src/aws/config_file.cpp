#include "aws/config_file.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

class ConfigParser {
 public:
  explicit ConfigParser(std::string_view path) : path_(path) {}

  void read_line(std::string_view line) {
    ++line_number_;
    if (line.contains('\0')) refuse("is not plain text", "save the file as UTF-8");
    const std::string_view content = trim(line);
    if (content.empty() || content.starts_with('#') || content.starts_with(';')) return;
    const size_t indent = line.find(content.front());
    if (value_ != nullptr && indent > indent_) return continue_value(content);
    indent_ = indent;
    if (content.starts_with('[')) return begin_section(content);
    add_setting(content);
  }

  std::vector<NamedSection> finish() && {
    // `[DEFAULT]` in upper case is not a profile. As in Python's configparser, every other section inherits from it.
    if (const auto common = std::ranges::find(sections_, "DEFAULT", &NamedSection::header); common != sections_.end()) {
      const ConfigSection inherited = std::move(common->values);
      sections_.erase(common);
      for (NamedSection& section : sections_) section.values.insert(inherited.begin(), inherited.end());
    }
    return std::move(sections_);
  }

 private:
  [[noreturn]] void refuse(std::string_view fault, std::string remedy) const {
    throw Error(Errc::invalid_argument, fmt::format("line {} of '{}' {}", line_number_, path_, fault),
                std::move(remedy));
  }

  void begin_section(std::string_view content) {
    const size_t end = content.rfind(']');
    if (end == std::string_view::npos || end == 1) refuse("is not a whole section header", "write it as [NAME]");
    const std::string_view header = content.substr(1, end - 1);
    if (std::ranges::contains(sections_, header, &NamedSection::header))
      refuse(fmt::format("repeats the section [{}]", header), "keep only one of them");
    sections_.push_back({std::string(header), {}});
    value_ = nullptr;
  }

  void add_setting(std::string_view content) {
    const size_t separator = content.find_first_of("=:");
    if (separator == std::string_view::npos || separator == 0)
      refuse("is neither a section header nor a setting", "write it as KEY = VALUE, or begin a comment with #");
    if (sections_.empty()) refuse("comes before any section", "put a header such as [default] above it");
    const auto [entry, is_new] = sections_.back().values.try_emplace(to_lower(trim(content.substr(0, separator))),
                                                                     trim(content.substr(separator + 1)));
    if (!is_new) refuse("repeats a key of its section", "keep only one of them");
    value_ = &entry->second;
  }

  void continue_value(std::string_view content) {
    (*value_ += '\n') += content;
    if (value_->starts_with('\n') && !content.contains('='))
      refuse("is indented but is not a nested setting", "write it as KEY = VALUE");
  }

  std::string_view path_;
  std::vector<NamedSection> sections_;
  size_t line_number_ = 0;
  /// The latest setting, and how far its line was indented. Lines that are indented further belong to it.
  std::string* value_ = nullptr;
  size_t indent_ = 0;
};

std::string expand_variables(std::string_view text) {
  constexpr std::string_view name_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::string expanded;
  for (size_t dollar = text.find('$'); dollar != std::string_view::npos; dollar = text.find('$')) {
    expanded += text.substr(0, dollar);
    text.remove_prefix(dollar);
    const bool braced = text.starts_with("${") && text.contains('}');
    const size_t length = braced ? text.find('}') + 1 : std::min(text.find_first_not_of(name_letters, 1), text.size());
    const std::string name(braced ? text.substr(2, length - 3) : text.substr(1, length - 1));
    expanded += environment_variable(name).value_or(std::string(text.substr(0, length)));
    text.remove_prefix(length);
  }
  return expanded += text;
}

std::string home_folder() {
  if (const std::optional<std::string> home = environment_variable("HOME")) return *home;
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  getpwuid_r(getuid(), &user, storage.data(), storage.size(), &found);
  return found == nullptr ? "~" : user.pw_dir;
}

}  // namespace

std::optional<std::string> read_settings_file(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return std::nullopt;
  const auto text = read_text_file(path, size_t{16} << 20);
  if (text) return *text;
  if (text.error() == std::errc::file_too_large)
    throw Error(Errc::io, fmt::format("'{}' is over 16 MiB", path), "check that it is the right file");
  throw Error(Errc::io, fmt::format("cannot read '{}': {}", path, text.error().message()),
              "check its owner and its permissions");
}

std::vector<NamedSection> read_config_file(const std::string& path) {
  const std::string content = read_settings_file(path).value_or("");
  ConfigParser parser(path);
  for (std::string_view text = content; !text.empty();) parser.read_line(take_line(text));
  return std::move(parser).finish();
}

std::string value_of(const ConfigSection& section, std::string_view key) {
  const auto found = section.find(key);
  return found == section.end() ? "" : found->second;
}

std::string nested_value(const ConfigSection& section, std::string_view parent, std::string_view key) {
  const std::string lines = value_of(section, parent);
  if (!lines.starts_with('\n')) return {};
  std::string value;
  for (const std::string_view line : split(lines, '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == key) value = trim(line.substr(equals + 1));
  }
  return value;
}

std::optional<std::vector<std::string>> split_words(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  std::optional<char> open_quote;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const bool separates = !open_quote && std::string_view(" \t\r\n").contains(letter);
    if (!separates && !in_word) words.emplace_back();
    in_word = !separates;
    if (letter == open_quote) {
      open_quote.reset();
    } else if (!open_quote && (letter == '"' || letter == '\'')) {
      open_quote = letter;
    } else if (in_word) {
      // Inside double quotes a backslash escapes only a quote or another backslash, and inside single ones nothing.
      const std::string_view pair = text.substr(at, 2);
      const bool escapes = open_quote ? open_quote == '"' && (pair == R"(\")" || pair == R"(\\)") : letter == '\\';
      if (escapes && ++at == text.size()) return std::nullopt;
      words.back() += text[at];
    }
  }
  return open_quote ? std::nullopt : std::optional(words);
}

std::string expand_path(std::string_view path) {
  std::string expanded = expand_variables(path);
  if (expanded == "~" || expanded.starts_with("~/")) expanded.replace(0, 1, home_folder());
  return expanded;
}

}  // namespace tailrace::aws
