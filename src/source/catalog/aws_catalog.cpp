#include "source/catalog/aws_catalog.hpp"

#include "source/kinesis/kinesis_source.hpp"
#include "source/lines/file_source.hpp"

namespace tailrace::source {
namespace {

class AwsCatalog final : public Catalog {
 public:
  AwsCatalog(Runtime& runtime, CatalogOptions options)
      : options_(std::move(options)), kinesis_(runtime, options_.access, aws::kinesis, options_.client) {}

  std::unique_ptr<Stream> open(const std::string& address) override {
    if (is_file_address(address)) return open_file_source(kinesis_.runtime(), address, options_.settings);
    return kinesis::open_source(kinesis_, address, options_.settings, options_.client.log, options_.application);
  }
  std::string address_of(const StreamName& identifier) const override {
    return kinesis::arn_of(identifier, kinesis_.region());
  }
  WallTime service_time() const override { return kinesis_.service_time(); }
  WallTime earliest_service_time() const override { return kinesis_.earliest_service_time(); }
  std::map<std::string_view, const aws::Client*> clients() const override { return {{"kinesis", &kinesis_}}; }

 private:
  CatalogOptions options_;
  aws::Client kinesis_;
};

}  // namespace

std::unique_ptr<Catalog> make_aws_catalog(Runtime& runtime, CatalogOptions options) {
  return std::make_unique<AwsCatalog>(runtime, std::move(options));
}

}  // namespace tailrace::source
