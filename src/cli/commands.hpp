#pragma once

#include "cli/command.hpp"

namespace tailrace::cli {

/// Adds every command, in the order that the help shows them.
void declare_commands(Command& program);

void declare_produce(Command& program);
void declare_consume(Command& program);
void declare_multilang(Command& program);
void declare_consumers(Command& program);
void declare_doctor(Command& program);
void declare_status(Command& program);
void declare_apps(Command& program);
void declare_checkpoints(Command& program);
void declare_checkpoints_skip(Command& checkpoints);
void declare_pause_and_resume(Command& program);
void declare_migrate(Command& program);
void declare_item(Command& program);
void declare_keys(Command& program);
void declare_keys_read(Command& keys);
void declare_settings(Command& program);

}  // namespace tailrace::cli
