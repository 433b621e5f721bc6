// Copies each record to a bucket with AWS's own SDK. Takes STREAM BUCKET S3_URL.
#include <iostream>

#include <aws/core/Aws.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <tailrace/consumer.hpp>

int main(int, char** argv) {
  const Aws::SDKOptions options;
  Aws::InitAPI(options);
  {
    Aws::S3::S3ClientConfiguration configuration({.shouldDisableIMDS = true});
    configuration.endpointOverride = argv[3];
    configuration.useVirtualAddressing = false;
    const Aws::S3::S3Client s3(configuration);
    tailrace::Consumer consumer({.stream = argv[1],
                                 .start = tailrace::Start::oldest(),
                                 .tuning = {.stop_when_caught_up = true, .max_handler_attempts = 1}});
    consumer.run([&](const tailrace::Batch& batch) {
      for (const tailrace::Record& record : batch) {
        auto request = Aws::S3::Model::PutObjectRequest().WithBucket(argv[2]).WithKey(record.partition_key());
        request.SetBody(std::make_shared<std::stringstream>(std::string(record.data())));
        if (const auto outcome = s3.PutObject(request); !outcome.IsSuccess())
          throw std::runtime_error(outcome.GetError().GetMessage());
      }
    });
  }
  Aws::ShutdownAPI(options);
  // The SDK has now shut its own OpenSSL, libcurl and AWS libraries down.
  tailrace::Consumer({.stream = argv[1], .start = tailrace::Start::oldest(), .tuning = {.stop_when_caught_up = true}})
      .run([](const tailrace::Batch& batch) { std::cout << batch.size() << '\n'; });
}
