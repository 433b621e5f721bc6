#pragma once

#include <memory>

#include "base/runtime/event_loop.hpp"
#include "source/catalog/aws_catalog.hpp"
#include "tailrace/aws_options.hpp"

namespace tailrace::admin {

/// What an `Application` or an `Account` makes of its options.
struct SessionConfig {
  SessionConfig(const AwsOptions& aws, const SettingValues& values, const LogCallback& callback)
      : settings(values),
        log(callback ? callback : log_to_stderr(settings.log_format)),
        access(aws::resolve_access(aws)) {}

  Settings settings;
  Logger log;
  aws::Access access;
};

/// What one call, plan or monitor works with. Nothing in it is shared, so calls need no lock.
struct AccountSession {
  explicit AccountSession(SessionConfig given) : config(std::move(given)) {}

  const SessionConfig config;
  EventLoop loop{{.ca_bundle = config.access.ca_bundle}};
  aws::Client dynamodb{loop, config.access, aws::dynamodb};
  std::unique_ptr<source::Catalog> catalog = source::make_aws_catalog(loop, {config.access, config.settings});
};

}  // namespace tailrace::admin
