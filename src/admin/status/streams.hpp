#pragma once

#include <span>
#include <string>
#include <vector>

#include "fleet/store/items.hpp"

namespace tailrace::inspection {

/// One of an application's streams.
struct StreamRef {
  /// `ACCOUNT:NAME:EPOCH` in a multi-stream application, and otherwise empty.
  std::string id{};
  /// Its name or ARN. Empty if it is not known: Java does not store a single stream's name.
  std::string address{};

  std::string name() const;
  std::string lease_key(std::string_view shard_id) const { return fleet::lease_key(id, shard_id); }
  std::span<const fleet::Lease> leases_in(const fleet::TableContents& table) const;
};

/// The application's streams, or only those that `wanted`, a name, ARN or identifier, means. There is at least one.
/// Throws `Errc::invalid_argument` if the table shows that the application does not read `wanted`.
std::vector<StreamRef> streams_of(const fleet::TableContents& table, const std::string& wanted,
                                  std::string_view region);

}  // namespace tailrace::inspection
