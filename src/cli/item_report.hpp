// What the item commands print for people. None ends with a newline.
#pragma once

#include <string>

#include "tailrace/item_json.hpp"
#include "tailrace/item_store.hpp"

namespace tailrace::cli {

std::string item_size_text(const ItemSize& size);
std::string placement_text(const Placement& placement);
std::string garbage_text(const GarbageReport& report, const GarbageOptions& options);
/// In these, `style` is that of the keys.
std::string audit_text(const AuditReport& report, std::string_view table, JsonStyle style);
std::string verify_text(const VerifyReport& report, JsonStyle style);
std::string rewrite_text(const RewriteReport& report, const RewriteOptions& options, const ItemPrices& prices,
                         JsonStyle style);

}  // namespace tailrace::cli
