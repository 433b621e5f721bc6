#pragma once

#include <string>

#include <fmt/base.h>
#include <fmt/format.h>

#include "cli/command.hpp"
#include "cli/setting_flags.hpp"
#include "tailrace/admin.hpp"

namespace tailrace::cli {

inline void print_note(LogLevel /*level*/, std::string_view message) { fmt::println(stderr, "{}", message); }

inline std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

inline constexpr const char* stream_flag_help = "The stream, if only Java workers have used the table; or one of many";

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
    return admin::Application({.name = name, .aws = aws, .settings = settings.values(), .log = print_note});
  }
};

}  // namespace tailrace::cli
