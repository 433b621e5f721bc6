#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace simdjson::dom {
class element;
}

namespace tailrace {

/// A view of one value in a JsonDocument, which must outlive it. It keeps simdjson's header, which takes seconds to
/// compile, out of its users. A member that is missing, or is asked of something other than an object, reads as null.
/// Asking for the wrong type throws `Errc::corrupt_data`.
class Json {
 public:
  enum class Type { null, boolean, number, string, array, object };

  Json() = default;

  Type type() const;
  explicit operator bool() const { return type() != Type::null; }
  Json operator[](std::string_view name) const;

  std::string_view text() const;
  std::string_view text_or(std::string_view fallback) const { return *this ? text() : fallback; }
  double number() const;
  int64_t integer() const;
  bool boolean() const;
  /// Null has no elements and no members.
  std::vector<Json> elements() const;
  std::vector<std::pair<std::string_view, Json>> members() const;
  std::string dump() const;

 private:
  friend class JsonDocument;
  explicit Json(const simdjson::dom::element& element);
  simdjson::dom::element element() const;

  /// The bytes of a `simdjson::dom::element`, whose type is incomplete here.
  std::optional<std::array<uintptr_t, 2>> element_;
};

class JsonDocument {
 public:
  /// Throws `Errc::corrupt_data` unless `text` is JSON, nested at most 1,024 deep. A byte-order mark is skipped.
  explicit JsonDocument(std::string_view text);

  Json root() const { return root_; }
  Json operator[](std::string_view name) const { return root_[name]; }

 private:
  std::shared_ptr<const void> storage_;
  Json root_;
};

/// Writes compact JSON, placing the commas. Text must be UTF-8.
class JsonWriter {
 public:
  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(double number);
  template <std::integral Integer>
  JsonWriter& value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      return raw(number ? "true" : "false");
    } else {
      return raw(std::to_string(number));
    }
  }
  template <class T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : raw("null");
  }
  JsonWriter& base64(std::string_view bytes);
  /// Adds text that is already JSON.
  JsonWriter& raw(std::string_view json);

  template <class T>
  JsonWriter& member(std::string_view name, const T& content) {
    return key(name).value(content);
  }

  /// A member that is an array of values.
  JsonWriter& values(std::string_view name, const auto& items) {
    key(name).begin_array();
    for (const auto& item : items) value(item);
    return end_array();
  }
  /// A member that is an array of objects. `write_members` is called inside each.
  JsonWriter& objects(std::string_view name, const auto& items, auto write_members) {
    key(name).begin_array();
    for (const auto& item : items) {
      begin_object();
      write_members(item);
      end_object();
    }
    return end_array();
  }

  /// What has been written so far.
  std::string& text() { return out_; }
  std::string take() { return std::exchange(out_, {}); }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  void separate();

  std::string out_;
};

}  // namespace tailrace
