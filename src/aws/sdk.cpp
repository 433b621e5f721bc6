#include "aws/sdk.hpp"

#include <mutex>

#include <aws/core/Aws.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/http/curl/CurlHttpClient.h>
#include <aws/core/http/standard/StandardHttpRequest.h>

#include "runtime/trust.hpp"

namespace tailrace::aws {
namespace {

namespace sdk_http = Aws::Http;
using Aws::Client::ClientConfiguration;

/// The SDK's own client trusts the path that libcurl was built with, which an installed copy does not have.
class TrustingClient final : public sdk_http::CurlHttpClient {
 public:
  explicit TrustingClient(const ClientConfiguration& config)
      : CurlHttpClient(config),
        authorities_(config.caFile.empty() ? environment_variable("AWS_CA_BUNDLE").value_or(system_ca_bundle())
                                           : config.caFile) {}

 protected:
  void OverrideOptionsOnConnectionHandle(CURL* handle) const override {
    if (!authorities_.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, authorities_.c_str());
  }

 private:
  std::string authorities_;
};

class TrustingFactory final : public sdk_http::HttpClientFactory {
 public:
  std::shared_ptr<sdk_http::HttpClient> CreateHttpClient(const ClientConfiguration& config) const override {
    return std::make_shared<TrustingClient>(config);
  }
  std::shared_ptr<sdk_http::HttpRequest> CreateHttpRequest(const Aws::String& uri, sdk_http::HttpMethod method,
                                                           const Aws::IOStreamFactory& streams) const override {
    return CreateHttpRequest(sdk_http::URI(uri), method, streams);
  }
  std::shared_ptr<sdk_http::HttpRequest> CreateHttpRequest(const sdk_http::URI& uri, sdk_http::HttpMethod method,
                                                           const Aws::IOStreamFactory& streams) const override {
    auto request = std::make_shared<sdk_http::Standard::StandardHttpRequest>(uri, method);
    request->SetResponseStreamFactory(streams);
    return request;
  }
  void InitStaticState() override { sdk_http::CurlHttpClient::InitGlobalState(); }
};

}  // namespace

// Never shut down: another consumer in this process may still be using the SDK.
void start_sdk() {
  static std::once_flag started;
  std::call_once(started, [] {
    Aws::SDKOptions options;
    options.httpOptions.httpClientFactory_create_fn = [] { return std::make_shared<TrustingFactory>(); };
    // The default is a thread per core, for what is at most one request an hour.
    options.ioOptions.clientBootstrap_create_fn = [] {
      Aws::Crt::Io::EventLoopGroup loops(1);
      Aws::Crt::Io::DefaultHostResolver resolver(loops, 8, 30);
      // Never destroyed, since that would start a thread while the process exits.
      static const auto* const bootstrap =
          new std::shared_ptr(std::make_shared<Aws::Crt::Io::ClientBootstrap>(loops, resolver));
      return *bootstrap;
    };
    Aws::InitAPI(options);
  });
}

}  // namespace tailrace::aws
