#pragma once

#include <string>

#include "base/runtime/event_loop.hpp"
#include "cli/setting_flags.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::cli {

/// The arguments of a command that works on an application's tables from outside.
struct ApplicationArguments {
  std::string name;
  SettingFlags settings;
  AwsOptions aws;

  Command& declare(Command& command) {
    settings.declare(command.option("APP", "", name, "The application's name").required());
    return command.aws_options(aws);
  }
};

/// What such a command works with.
struct Application {
  explicit Application(const ApplicationArguments& arguments)
      : settings(arguments.settings.read()),
        access(aws::resolve_access(arguments.aws)),
        tables(dynamodb, arguments.name, settings) {}

  Settings settings;
  aws::Access access;
  EventLoop loop{{.ca_bundle = access.ca_bundle}};
  aws::Client dynamodb{loop, access, aws::dynamodb};
  fleet::Tables tables;
};

}  // namespace tailrace::cli
