#pragma once

#include <string>
#include <vector>

#include "base/logger.hpp"
#include "fleet/store/tables.hpp"
#include "source/source.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::admin {

// As the calls of `Application`.
Task<std::vector<std::string>> pause_shards(fleet::Tables& tables, const source::Catalog& catalog,
                                            const Settings& settings, Logger log, ShardSelection selection);
Task<std::vector<std::string>> resume_shards(fleet::Tables& tables, const source::Catalog& catalog,
                                             const Settings& settings, Logger log, ShardSelection selection);

}  // namespace tailrace::admin
