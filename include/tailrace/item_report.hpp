// The item store's reports as `tailrace item --json` prints them, and the names that they use. docs/large-items.md
// lists the fields.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/item_json.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace {

/// Such as `inline`, `recovery-window`, `missing-chunk` and `suspended`.
std::string_view name_of(ItemForm form);
std::string_view name_of(SpareReason reason);
std::string_view name_of(AuditReport::Problem::Kind kind);
std::string_view name_of(BucketSpace::Versioning versioning);

/// Each takes a name in any letter case. Throws `Errc::invalid_argument`, which lists the names.
ItemForm parse_item_form(std::string_view name);
ReturnValues parse_return_values(std::string_view name);
SpareReason parse_spare_reason(std::string_view name);

/// Each gives one line, without a newline.
std::string to_json(const ItemSize& size);
/// `write_units` is what the write added to the store's usage.
std::string to_json(const WriteReport& report, double write_units);
std::string to_json(const GarbageReport& report, const GarbageOptions& options);
/// `style` is that of the keys.
std::string to_json(const AuditReport& report, JsonStyle style);
std::string to_json(const VerifyReport& report, JsonStyle style);
std::string to_json(const RewriteReport& report, const RewriteOptions& options, const ItemPrices& prices,
                    JsonStyle style);

/// The command that plans the compression which the audit has estimated.
std::string compression_command(const AuditReport& report, std::string_view table);

/// The prices by their names in reports, such as `million-write-units`.
std::vector<std::pair<std::string_view, double>> list_prices(const ItemPrices& prices);
/// Throws `Errc::invalid_argument` for an unknown name, which it lists, and for a price below zero.
void set_price(ItemPrices& prices, std::string_view name, double price);

}  // namespace tailrace
