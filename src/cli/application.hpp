#pragma once

#include <string>

#include <fmt/base.h>

#include "cli/command.hpp"
#include "cli/setting_flags.hpp"
#include "tailrace/admin.hpp"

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

  admin::Application open() const {
    const auto print = [](LogLevel, std::string_view message) { fmt::println(stderr, "{}", message); };
    return admin::Application({.name = name, .aws = aws, .settings = settings.values(), .log = print});
  }
};

}  // namespace tailrace::cli
