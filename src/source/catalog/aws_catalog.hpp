// The one place that knows every kind of source, and chooses among them from a stream's name.
#pragma once

#include "base/settings/settings.hpp"
#include "source/source.hpp"

namespace tailrace::source {

struct CatalogOptions {
  aws::Access access;
  /// How streams are read. A tool that opens no reader can leave out the last three.
  Settings settings{};
  std::string application{};
  aws::ClientOptions client{};
};

std::unique_ptr<Catalog> make_aws_catalog(Runtime& runtime, CatalogOptions options);

}  // namespace tailrace::source
