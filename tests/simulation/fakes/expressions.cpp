#include "simulation/fakes/expressions.hpp"

#include <algorithm>
#include <span>

#include "simulation/world/service.hpp"

namespace tailrace::simulation {
namespace {

using Kind = Syntax::Kind;
using Type = Attribute::Type;

[[noreturn]] void refuse_operand() {
  refuse_as_invalid("An operand in the update expression has an incorrect data type");
}

bool relates(std::string_view relation, const Attribute* left, const Attribute* right) {
  if (left == nullptr || right == nullptr) return relation == "<>";
  if (relation == "=") return *left == *right;
  if (relation == "<>") return *left != *right;
  if (relation == "attribute_type") return left->type_name() == right->text;
  const bool texts = left->type == right->type && (left->type == Type::string || left->type == Type::binary);
  if (relation == "begins_with") return texts && left->text.starts_with(right->text);
  if (relation == "contains") {
    return texts ? left->text.contains(right->text)
                 : left->type != Type::map && std::ranges::contains(left->children, *right);
  }
  const std::partial_ordering order = compare(*left, *right);
  return (relation.starts_with('<') ? order < 0 : order > 0) || (relation.ends_with('=') && order == 0);
}

std::optional<Attribute> combine_sets(Attribute set, const Attribute& operand, bool add) {
  if (!set.is_set() || set.type != operand.type) refuse_operand();
  std::erase_if(set.children, [&](const Attribute& each) { return std::ranges::contains(operand.children, each); });
  if (add) set.children.append_range(operand.children);
  std::ranges::sort(set.children, {}, &Attribute::text);
  return set.children.empty() ? std::nullopt : std::optional(std::move(set));
}

}  // namespace

Expressions::Expressions(Json request, ExpressionCache& cache)
    : names_(request["ExpressionAttributeNames"]),
      values_(Attribute::parse_item(request["ExpressionAttributeValues"])) {
  std::vector<std::string_view> used;
  const auto read = [&](std::string_view parameter, Grammar grammar) -> const Syntax* {
    const Json text = request[parameter];
    if (!text) return nullptr;
    const std::string key = std::string(parameter).append(text.text());
    auto parsed = cache.find(key);
    if (parsed == cache.end()) parsed = cache.emplace(key, parse_expression(grammar, text.text())).first;
    for (const std::string& placeholder : parsed->second.placeholders) {
      if (placeholder[0] == '#' ? !names_[placeholder] : values_.find(placeholder) == nullptr) {
        refuse_as_invalid("A placeholder used in an expression is not defined: " + placeholder);
      }
      if (!std::ranges::contains(used, placeholder)) used.emplace_back(placeholder);
    }
    return &parsed->second.root;
  };
  condition_ = read("ConditionExpression", Grammar::condition);
  filter_ = read("FilterExpression", Grammar::condition);
  key_condition_ = read("KeyConditionExpression", Grammar::condition);
  update_ = read("UpdateExpression", Grammar::update);
  projection_ = read("ProjectionExpression", Grammar::projection);

  const size_t name_count = names_.members().size();
  if ((names_ && name_count == 0) || (request["ExpressionAttributeValues"] && values_.children.empty())) {
    refuse_as_invalid("ExpressionAttributeNames and ExpressionAttributeValues must not be empty");
  }
  if (used.size() != name_count + values_.children.size()) refuse_as_invalid("A placeholder is unused in expressions");
  if (update_ != nullptr) check_overlaps();
}

std::string_view Expressions::name_of(const Syntax& step) const {
  return step.text[0] == '#' ? names_[step.text].text() : std::string_view(step.text);
}

std::vector<std::string_view> Expressions::top_names(const Syntax* list) const {
  std::vector<std::string_view> names;
  if (list == nullptr) return names;
  for (const Syntax& entry : list->operands) {
    names.push_back(name_of((entry.kind == Kind::path ? entry : entry.operands[0]).operands[0]));
  }
  return names;
}

void Expressions::check_overlaps() const {
  std::vector<std::string> paths;
  for (const Syntax& action : update_->operands) {
    std::string& path = paths.emplace_back();
    for (const Syntax& step : action.operands[0].operands) path.append(name_of(step)).push_back('\0');
  }
  std::ranges::sort(paths);
  const auto overlap = [](const std::string& outer, const std::string& inner) { return inner.starts_with(outer); };
  if (std::ranges::adjacent_find(paths, overlap) != paths.end()) refuse_as_invalid("Two document paths overlap");
}

const Attribute* Expressions::follow(const Syntax& path, size_t steps, const Attribute& item) const {
  const Attribute* at = &item;
  for (size_t index = 0; index < steps && at != nullptr; ++index) {
    const Syntax& step = path.operands[index];
    if (step.kind == Kind::member) {
      at = at->find(name_of(step));
    } else {
      const size_t element = std::stoul(step.text);
      at = at->type == Type::list && element < at->children.size() ? &at->children[element] : nullptr;
    }
  }
  return at;
}

const Attribute* Expressions::evaluate(const Syntax& node, const Attribute& item, Attribute& scratch) const {
  if (node.kind == Kind::value) return values_.find(node.text);
  if (node.kind == Kind::path) return follow(node, node.operands.size(), item);
  const Attribute* measured = evaluate(node.operands[0], item, scratch);
  if (measured == nullptr) return nullptr;
  scratch = {.type = Type::number, .text = std::to_string(measured->text.size() + measured->children.size())};
  return &scratch;
}

bool Expressions::holds(const Syntax& node, const Attribute& item) const {
  const std::string_view operation = node.text;
  const std::vector<Syntax>& operands = node.operands;
  if (operation == "and") return holds(operands[0], item) && holds(operands[1], item);
  if (operation == "or") return holds(operands[0], item) || holds(operands[1], item);
  if (operation == "not") return !holds(operands[0], item);

  Attribute left_scratch;
  Attribute right_scratch;
  const Attribute* left = evaluate(operands[0], item, left_scratch);
  const auto test = [&](std::string_view relation, const Syntax& right) {
    return relates(relation, left, evaluate(right, item, right_scratch));
  };
  if (operation == "attribute_exists") return left != nullptr;
  if (operation == "attribute_not_exists") return left == nullptr;
  if (operation == "between") return test(">=", operands[1]) && test("<=", operands[2]);
  if (operation == "in") {
    return std::any_of(operands.begin() + 1, operands.end(), [&](const Syntax& each) { return test("=", each); });
  }
  return test(operation, operands[1]);
}

const Attribute& Expressions::partition_value(std::string_view partition_key, std::string_view sort_key) const {
  if (key_condition_ == nullptr) refuse_as_invalid("The KeyConditionExpression parameter must be specified");
  const Attribute* value = nullptr;
  for (const Syntax& term :
       key_condition_->text == "and" ? std::span(key_condition_->operands) : std::span(key_condition_, 1)) {
    const bool on_attribute = term.operands[0].kind == Kind::path && term.operands.back().kind == Kind::value;
    const std::string_view name = on_attribute ? name_of(term.operands[0].operands[0]) : std::string_view();
    if (name == partition_key && term.text == "=") {
      value = values_.find(term.operands[1].text);
    } else if (name.empty() || name != sort_key) {
      refuse_as_invalid("Query key condition not supported");
    }
  }
  if (value == nullptr) refuse_as_invalid("Query condition missed key schema element");
  return *value;
}

Attribute Expressions::compute(const Syntax& node, const Attribute& item) const {
  Attribute scratch;
  if (node.kind != Kind::operation) {
    if (const Attribute* value = evaluate(node, item, scratch)) return *value;
    refuse_as_invalid("The provided expression refers to an attribute that does not exist in the item");
  }
  if (node.text == "if_not_exists") {
    return compute(node.operands[evaluate(node.operands[0], item, scratch) != nullptr ? 0 : 1], item);
  }
  Attribute left = compute(node.operands[0], item);
  const Attribute right = compute(node.operands[1], item);
  if (node.text != "list_append") return add_numbers(left, right, node.text == "-");
  if (left.type != Type::list || right.type != Type::list) refuse_operand();
  left.children.append_range(right.children);
  return left;
}

std::optional<Attribute> Expressions::outcome(const Syntax& action, const Attribute& item) const {
  if (action.text == "remove") return std::nullopt;
  Attribute operand = compute(action.operands[1], item);
  if (action.text == "set") return operand;
  const bool add = action.text == "add";
  if (!operand.is_set() && (!add || operand.type != Type::number)) refuse_operand();
  const Attribute* old = follow(action.operands[0], action.operands[0].operands.size(), item);
  if (old == nullptr) return add ? std::optional(std::move(operand)) : std::nullopt;
  return operand.is_set() ? combine_sets(*old, operand, add) : add_numbers(*old, operand, false);
}

void Expressions::store(const Syntax& path, std::optional<Attribute> value, Attribute& item) const {
  const Syntax& last = path.operands.back();
  auto* parent = const_cast<Attribute*>(follow(path, path.operands.size() - 1, item));
  if (parent == nullptr || parent->type != (last.kind == Kind::member ? Type::map : Type::list)) {
    refuse_as_invalid("The document path provided in the update expression is invalid for update");
  }
  if (last.kind == Kind::member) {
    return value ? parent->set(name_of(last), std::move(*value)) : parent->erase(name_of(last));
  }
  std::vector<Attribute>& elements = parent->children;
  auto place = elements.begin() + static_cast<ptrdiff_t>(std::min(std::stoul(last.text), elements.size()));
  if (place != elements.end()) place = elements.erase(place);
  if (value) elements.insert(place, std::move(*value))->name.clear();
}

Attribute Expressions::updated(const Attribute& item) const {
  Attribute result = item;
  if (update_ == nullptr) return result;
  for (const Syntax& action : update_->operands) store(action.operands[0], outcome(action, item), result);
  return result;
}

}  // namespace tailrace::simulation
