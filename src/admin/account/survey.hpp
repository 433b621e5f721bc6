// The applications of a region, seen all at once and without a write. discovery.hpp finds their tables, lags.hpp
// measures how far behind they are, and this file sums each up and says what is wrong.
#pragma once

#include <vector>

#include "aws/client.hpp"
#include "base/settings/settings.hpp"
#include "source/source.hpp"
#include "tailrace/account.hpp"

namespace tailrace::admin {

// As `Account::status` and `Account::applications`.
Task<AccountStatus> survey_account(aws::Client& dynamodb, source::Catalog& catalog, const aws::Access& access,
                                   const Settings& settings, AccountStatusOptions options);
Task<std::vector<ApplicationSummary>> list_applications(aws::Client& dynamodb, const source::Catalog& catalog,
                                                        const Settings& settings);

}  // namespace tailrace::admin
