#include <array>
#include <cstdint>
#include <cstdlib>

#include "admin/checkpoints/file.hpp"
#include "tailrace/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  const auto exported = [](const admin::CheckpointFile& file) {
    return admin::export_checkpoints({.leases = file.leases}, std::array{admin::StreamRef{}}, "app", {});
  };
  const std::string leases(reinterpret_cast<const char*>(data), size);
  try {
    const std::string once = exported(
        admin::read_checkpoints(R"({"format":"tailrace-checkpoints","version":1,"leases":[)" + leases + "]}", ""));
    if (exported(admin::read_checkpoints(once, "")) != once) std::abort();
  } catch (const Error& error) {
    if (error.code() != Errc::invalid_argument) std::abort();
  }
  return 0;
}
