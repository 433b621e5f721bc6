#pragma once

#include <memory>
#include <string>

#include "base/settings/settings.hpp"
#include "source/source.hpp"

namespace tailrace::source {

/// `file://PATH` as a stream of one shard, which ends where the file does. It has no scanner and cannot seek.
std::unique_ptr<Stream> open_file_source(Runtime& runtime, std::string address, const Settings& settings);

}  // namespace tailrace::source
