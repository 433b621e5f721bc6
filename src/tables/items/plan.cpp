#include "tables/items/plan.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace tailrace::items {
namespace {

using enum ItemForm;

/// Each costs a manifest entry and perhaps a request. An item that needs more is bundled.
constexpr size_t max_chosen_attributes = 100;

struct Candidate {
  std::string name;
  const PackedAttributes::Attribute* value = nullptr;
  size_t inline_bytes = 0;
  bool fixed = false;
  ItemForm form = inlined;
  std::string reason{};
  /// Made when first needed.
  std::string compressed_value{};

  std::string_view bytes() const { return value->bytes; }
  /// A part is stored uncompressed unless that saves a twentieth.
  bool is_compressed_as_part() const { return compressed_value.size() < bytes().size() - bytes().size() / 20; }
  size_t part_bytes() const { return is_compressed_as_part() ? compressed_value.size() : bytes().size(); }

  size_t head_bytes(ItemForm as) const {
    if (as == inlined) return inline_bytes;
    if (as == compressed) return entry_overhead + 2 * name.size() + compressed_value.size();
    return entry_overhead + name.size() + (as == offloaded ? object_overhead : 0);
  }
  size_t head_bytes() const { return head_bytes(form); }
};

std::optional<std::string> why_form_is_impossible(ItemForm form, const std::string& name, const Room& room,
                                                  const ItemStoreOptions& options) {
  if (form == inlined) return std::nullopt;
  if (room.always_inline.contains(name)) return "it is a key or the TTL, and must stay inline";
  if (room.tested.contains(name)) return "the condition tests it, so it must stay inline";
  if (form == offloaded && options.bucket.empty()) return "no bucket is given";
  if (form == partitioned && !room.why_no_chunks.empty()) return room.why_no_chunks;
  return std::nullopt;
}

Error impossible_form(ItemForm form, std::string_view name, std::string_view why) {
  return {Errc::invalid_argument, fmt::format("'{}' cannot be {}: {}", name, name_of(form), why),
          "set another form for it"};
}

class Planner {
 public:
  Planner(const PackedAttributes& item, const Room& room, const ItemStoreOptions& options)
      : item_(item),
        room_(room),
        options_(options),
        goal_(std::min(room.limit, options.target_bytes)),
        plain_bytes_(room.used + item.size()) {
    std::vector<const PackedAttributes::Attribute*> movable;
    for (const PackedAttributes::Attribute& each : item.attributes()) {
      const auto rule = options.forms.find(each.name);
      const bool fixed = rule != options.forms.end();
      if (fixed && rule->second == inlined) continue;
      if (room.tested.contains(each.name)) tested_bytes_ += each.size;
      if (fixed) {
        fix(candidates_.emplace_back(std::string(each.name), &each, each.size, true), rule->second);
      } else if (!room.always_inline.contains(each.name) && !room.tested.contains(each.name)) {
        movable.push_back(&each);
      }
    }
    std::ranges::stable_sort(candidates_, std::greater(), &Candidate::inline_bytes);
    const auto chosen = std::span(movable).first(std::min(movable.size(), max_chosen_attributes));
    std::ranges::partial_sort(movable, movable.begin() + std::ssize(chosen), is_larger,
                              [](const PackedAttributes::Attribute* each) -> const auto& { return *each; });
    for (const PackedAttributes::Attribute* each : chosen)
      candidates_.emplace_back(std::string(each->name), each, each->size);
  }

  /// Compresses attributes, and then moves them out, the largest first and only until the head is small enough.
  void choose_forms() {
    for (Candidate& each : undecided()) try_compressing(each);
    std::ranges::stable_sort(candidates_, std::greater(), [](const Candidate& each) { return each.head_bytes(); });
    for (Candidate& each : undecided()) try_moving(each);
    // Moving a large attribute may have made room for smaller ones that were compressed before it.
    for (Candidate& each : undecided() | std::views::reverse) {
      const size_t before = head_bytes();
      const ItemForm chosen = std::exchange(each.form, inlined);
      if (head_bytes() > std::max(goal_, before)) each.form = chosen;
    }
  }

  bool fits() const { return head_bytes() <= room_.limit; }

  Error explain_failure() const {
    if (obstacle_) return *obstacle_;
    const char* remedy = head_bytes() - tested_bytes_ <= room_.limit
                             ? "what a condition tests stays inline, so test a smaller attribute"
                         : room_.may_bundle ? "fix the form of fewer attributes as inline or compressed"
                                            : "put the whole item, so that its other attributes can move";
    return {Errc::limit_exceeded,
            fmt::format("the item would still take {} bytes, and the limit is {}", head_bytes(), room_.limit), remedy};
  }

  Plan make_plan() {
    Plan plan;
    for (Candidate& each : candidates_) {
      if (each.form == inlined) continue;
      const bool is_compressed = each.form == compressed || each.is_compressed_as_part();
      std::string stored = is_compressed ? std::move(each.compressed_value) : std::string(each.bytes());
      const Entry entry{.form = each.form,
                        .encoding = each.value->encoding,
                        .codec = is_compressed ? std::optional(options_.compression) : std::nullopt,
                        .bytes = each.bytes().size(),
                        .sha256 = sha256(each.bytes()),
                        .stored_bytes = stored.size()};
      plan.entries.emplace(each.name, entry);
      plan.placements.push_back({each.name, each.form, entry.bytes, entry.stored_bytes, each.reason});
      if (each.form == compressed) {
        plan.head[each.name] = AttributeValue::Binary{std::move(stored)};
      } else {
        plan.payloads.emplace(each.name, std::move(stored));
      }
    }
    for (const PackedAttributes::Attribute& each : item_.attributes()) {
      if (!plan.entries.contains(each.name)) plan.head.emplace(each.name, unpack(each));
    }
    return plan;
  }

 private:
  auto undecided() -> std::ranges::filter_view<std::span<Candidate>, bool (*)(const Candidate&)> {
    return {candidates_, [](const Candidate& each) { return !each.fixed; }};
  }

  size_t head_bytes() const {
    size_t bytes = plain_bytes_;
    bool has_manifest = false;
    for (const Candidate& each : candidates_) {
      bytes = bytes - each.inline_bytes + each.head_bytes();
      has_manifest |= each.form != inlined;
    }
    return bytes + (has_manifest ? manifest_overhead : 0);
  }

  void compress_once(Candidate& each) {
    if (!each.compressed_value.empty()) return;
    // A reader with the same options must be able to take it back.
    encoded_bytes_ += each.bytes().size();
    if (encoded_bytes_ > options_.max_bytes) throw too_large_to_hold(options_.max_bytes);
    each.compressed_value = compress(options_.compression, each.bytes());
  }

  std::optional<std::string> why_not_for_value(ItemForm form, const Candidate& each) const {
    if (auto why = why_form_is_impossible(form, each.name, room_, options_)) return why;
    if (form == partitioned && each.part_bytes() > max_partitioned_bytes) return "chunks hold at most 32 MiB";
    return std::nullopt;
  }

  void fix(Candidate& each, ItemForm form) {
    compress_once(each);
    if (const auto why = why_not_for_value(form, each)) throw impossible_form(form, each.name, *why);
    each.form = form;
    each.reason = "its form is fixed";
  }

  void try_compressing(Candidate& each) {
    if (head_bytes() <= goal_ || each.inline_bytes <= entry_overhead) return;
    compress_once(each);
    if (each.head_bytes(compressed) >= each.inline_bytes) return;
    each.form = compressed;
    each.reason = fmt::format("the item takes {} bytes, which is over {}", plain_bytes_, goal_);
  }

  void try_moving(Candidate& each) {
    if (head_bytes() <= goal_ || each.compressed_value.empty()) return;
    const std::optional<std::string> no_chunks = why_not_for_value(partitioned, each);
    const bool oversized = each.part_bytes() > ItemSize::limit;
    const ItemForm form = !options_.bucket.empty() && (no_chunks || oversized) ? offloaded : partitioned;
    if (each.head_bytes(form) >= each.head_bytes()) return;
    if (form == partitioned && no_chunks) {
      if (obstacle_) return;
      obstacle_.emplace(Errc::limit_exceeded,
                        fmt::format("the item is over {} bytes even when compressed, and '{}' ({} bytes) cannot be "
                                    "split off: {}",
                                    room_.limit, each.name, each.part_bytes(), *no_chunks),
                        "give a bucket, so that it can go to S3");
      return;
    }
    each.form = form;
    each.reason = fmt::format("the item is over {} bytes even when compressed", goal_);
    if (form == offloaded) each.reason += ", and " + no_chunks.value_or("this value is too large for one item");
  }

  const PackedAttributes& item_;
  const Room& room_;
  const ItemStoreOptions& options_;
  size_t goal_;
  size_t plain_bytes_;
  size_t tested_bytes_ = 0;
  size_t encoded_bytes_ = 0;
  std::vector<Candidate> candidates_;
  /// Why the first attribute that should have moved could not.
  std::optional<Error> obstacle_;
};

}  // namespace

void check_forms(const Room& room, const ItemStoreOptions& options) {
  for (const auto& [name, form] : options.forms) {
    if (const auto why = why_form_is_impossible(form, name, room, options)) throw impossible_form(form, name, *why);
  }
}

Plan plan_item(const PackedAttributes& item, const Room& room, const ItemStoreOptions& options) {
  Planner planner(item, room, options);
  planner.choose_forms();
  if (planner.fits()) return planner.make_plan();
  if (!room.may_bundle) throw planner.explain_failure();

  // Moving a small attribute saves less than its entry takes, so try moving all of them together.
  PackedAttributes bundled;
  JsonWriter bundle;
  bundle.begin_object().key("M").begin_object();
  for (const PackedAttributes::Attribute& each : item.attributes()) {
    if (room.always_inline.contains(each.name) || room.tested.contains(each.name) ||
        options.forms.contains(each.name)) {
      bundled.add(each.name, each.encoding, std::string(each.bytes), each.size);
    } else {
      write_typed(bundle.key(each.name), each);
      if (bundle.text().size() > options.max_bytes) throw too_large_to_hold(options.max_bytes);
    }
  }
  if (item.attributes().size() - bundled.attributes().size() < 2) throw planner.explain_failure();
  // It is sized as JSON text, because as a map it would add a level of nesting.
  const size_t size = std::string_view(bundle_attribute).size() + bundle.end_object().end_object().text().size();
  bundled.add(bundle_attribute, Encoding::json, bundle.take(), size);
  bundled.sort();
  Planner second(bundled, room, options);
  second.choose_forms();
  if (!second.fits()) throw planner.explain_failure();
  Plan plan = second.make_plan();
  if (!plan.entries.contains(bundle_attribute)) throw planner.explain_failure();
  return plan;
}

}  // namespace tailrace::items
