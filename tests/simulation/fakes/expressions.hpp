#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulation/fakes/attribute.hpp"
#include "simulation/fakes/expression_parser.hpp"

namespace tailrace::simulation {

using ExpressionCache = std::map<std::string, ParsedExpression, std::less<>>;

/// The expressions of one request, bound to its placeholders. One that is absent lets everything through.
class Expressions {
 public:
  /// Refuses a placeholder that is not defined, or not used.
  Expressions(Json request, ExpressionCache& cache);

  /// A missing item is an empty one.
  bool condition_holds(const Attribute& item) const { return condition_ == nullptr || holds(*condition_, item); }
  bool filter_passes(const Attribute& item) const { return filter_ == nullptr || holds(*filter_, item); }
  bool key_matches(const Attribute& item) const { return key_condition_ == nullptr || holds(*key_condition_, item); }
  /// The value that the key condition demands of the partition key. Refuses a condition on other than the two keys.
  const Attribute& partition_value(std::string_view partition_key, std::string_view sort_key) const;

  Attribute updated(const Attribute& item) const;
  /// The top-level attributes that the update names.
  std::vector<std::string_view> updated_names() const { return top_names(update_); }
  /// Empty if all are wanted.
  std::vector<std::string_view> projected_names() const { return top_names(projection_); }

 private:
  std::string_view name_of(const Syntax& step) const;
  std::vector<std::string_view> top_names(const Syntax* list) const;
  const Attribute* follow(const Syntax& path, size_t steps, const Attribute& item) const;
  const Attribute* evaluate(const Syntax& node, const Attribute& item, Attribute& scratch) const;
  Attribute compute(const Syntax& node, const Attribute& item) const;
  bool holds(const Syntax& node, const Attribute& item) const;
  void check_overlaps() const;
  std::optional<Attribute> outcome(const Syntax& action, const Attribute& item) const;
  void store(const Syntax& path, std::optional<Attribute> value, Attribute& item) const;

  Json names_;
  Attribute values_;
  const Syntax* condition_ = nullptr;
  const Syntax* filter_ = nullptr;
  const Syntax* key_condition_ = nullptr;
  const Syntax* update_ = nullptr;
  const Syntax* projection_ = nullptr;
};

}  // namespace tailrace::simulation
