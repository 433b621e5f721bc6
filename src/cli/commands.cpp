#include "cli/commands.hpp"

namespace tailrace::cli {

void declare_commands(Command& program) {
  declare_produce(program);
  declare_consume(program);
  declare_multilang(program);
  declare_consumers(program);
  declare_doctor(program);
  declare_status(program);
  declare_apps(program);
  declare_checkpoints(program);
  declare_pause_and_resume(program);
  declare_migrate(program);
  declare_item(program);
  declare_keys(program);
  declare_settings(program);
}

}  // namespace tailrace::cli
