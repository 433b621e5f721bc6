// What the item commands print, for people and as JSON. None ends with a newline.
#pragma once

#include <string>

#include "tables/items/plain_json.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::cli {

std::string item_size_text(const ItemSize& size);
std::string item_size_json(const ItemSize& size);

std::string placement_text(const Placement& placement);
std::string item_write_json(const WriteReport& report, double write_units);

/// Takes a reason's name as `gc` prints it. Throws `Errc::invalid_argument`.
SpareReason parse_spare_reason(std::string_view word);
std::string garbage_text(const GarbageReport& report, const GarbageOptions& options);
std::string garbage_json(const GarbageReport& report, const GarbageOptions& options);

/// `style` is that of the keys.
std::string audit_text(const AuditReport& report, items::JsonStyle style);
std::string audit_json(const AuditReport& report, items::JsonStyle style);

}  // namespace tailrace::cli
