#include "source/kinesis/temporary_name.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

// The form is tailrace-temporary-RANDOM, and then -MACHINE-PID-START if /proc can be read.
namespace tailrace::kinesis {
namespace {

constexpr size_t random_digits = 16;

struct ProcessEntry {
  std::string id;
  /// In ticks since the boot. It tells a process from a later one with the same id.
  std::string start;
  bool exited = false;
};

std::optional<ProcessEntry> read_process(Runtime& runtime, std::string_view id) {
  constexpr size_t start_field = 19;  // Counted from the state, which follows the command's name.
  const std::string text = runtime.read_file(fmt::format("/proc/{}/stat", id)).value_or("");
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(std::string_view(text).substr(name_end + 2), ' ');
  if (fields.size() <= start_field) return std::nullopt;
  return ProcessEntry{text.substr(0, text.find(' ')), std::string(fields[start_field]), fields[0] == "Z"};
}

/// The same for all processes that see each other in /proc. Containers share the boot id, but not their process 1.
/// Where /proc hides other users' processes it hides that one too, and then the result is empty.
std::string identify_machine(Runtime& runtime) {
  const std::optional<std::string> boot = runtime.read_file("/proc/sys/kernel/random/boot_id");
  const std::optional<ProcessEntry> first = read_process(runtime, "1");
  if (!boot || !first) return "";
  return sha256(*boot + first->start + runtime.read_file("/proc/sys/kernel/hostname").value_or("")).substr(0, 16);
}

bool is_random_part(std::string_view text) {
  return text.size() == random_digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

std::string new_temporary_name(Runtime& runtime) {
  std::string name = fmt::format("{}{:016x}", temporary_prefix, runtime.random());
  const std::string machine = identify_machine(runtime);
  if (const std::optional<ProcessEntry> self = read_process(runtime, "self"); self && !machine.empty())
    name += fmt::format("-{}-{}-{}", machine, self->id, self->start);
  return name;
}

Registrant registrant_of(std::string_view consumer_name, Runtime& runtime) {
  if (!consumer_name.starts_with(temporary_prefix)) return Registrant::application;
  const std::vector<std::string_view> parts = split(consumer_name.substr(temporary_prefix.size()), '-');
  if (parts.size() == 1 && is_random_part(parts[0])) return Registrant::unknown;
  if (parts.size() != 4 || !is_random_part(parts[0]) || !is_random_part(parts[1]) || !all_digits(parts[2]))
    return Registrant::application;
  if (parts[1] != identify_machine(runtime)) return Registrant::unknown;
  const std::optional<ProcessEntry> process = read_process(runtime, parts[2]);
  return process && process->start == parts[3] && !process->exited ? Registrant::alive : Registrant::dead;
}

}  // namespace tailrace::kinesis
