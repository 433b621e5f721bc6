#include "aws/credentials/documents.hpp"

#include <algorithm>

#include <fmt/chrono.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {

JsonDocument parse_object(std::string_view text) {
  std::optional<JsonDocument> document;
  try {
    document.emplace(text);
  } catch (const Error&) {
    throw Error(Errc::corrupt_data, trim(text).empty() ? "is empty" : "is not JSON");
  }
  if (document->root().type() != Json::Type::object) throw Error(Errc::corrupt_data, "is not a JSON object");
  return *document;
}

std::string optional_text(Json object, std::string_view name) {
  const Json member = object[name];
  if (member && member.type() != Json::Type::string)
    throw Error(Errc::corrupt_data, fmt::format("has something other than text for {}", name));
  return std::string(member.text_or(""));
}

std::string required_text(Json object, std::string_view name) {
  std::string text = optional_text(object, name);
  if (text.empty()) throw Error(Errc::corrupt_data, fmt::format("has no {}", name));
  return text;
}

WallTime required_time(Json object, std::string_view name) {
  const Json member = object[name];
  const std::string text = member.type() == Json::Type::number ? member.dump() : required_text(object, name);
  try {
    return parse_time(text);
  } catch (const Error&) {
    throw Error(Errc::corrupt_data, fmt::format("has something other than an ISO 8601 time for {}", name));
  }
}

Credentials keys_in_object(Json object, std::string_view token_name) {
  Credentials keys{required_text(object, "AccessKeyId"), required_text(object, "SecretAccessKey"),
                   optional_text(object, token_name)};
  const Json expiry = object["Expiration"];
  if (expiry && expiry.dump() != R"("")") keys.expires = required_time(object, "Expiration");
  keys.account_id = optional_text(object, "AccountId");
  return keys;
}

WallTime expiry_in(Json object) {
  const Json seconds = object["expiresIn"];
  if (seconds.type() != Json::Type::number) throw Error(Errc::corrupt_data, "has no expiresIn");
  return system_time() + std::chrono::seconds(static_cast<int64_t>(std::clamp(seconds.number(), 0.0, 1e9)));
}

std::string cache_time(WallTime time) {
  return fmt::format("{:%FT%T}Z", std::chrono::floor<std::chrono::seconds>(time));
}

std::string with_members(Json object, const std::map<std::string_view, std::string>& members) {
  JsonWriter writer;
  writer.begin_object();
  for (const auto& [name, value] : object.members()) {
    if (!members.contains(name)) writer.key(name).raw(value.dump());
  }
  for (const auto& [name, json] : members) writer.key(name).raw(json);
  return writer.end_object().take();
}

std::string json_text(std::string_view text) { return JsonWriter().value(to_valid_utf8(text)).take(); }

}  // namespace tailrace::aws
