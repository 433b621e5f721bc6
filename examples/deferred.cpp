// Hands each batch to another thread, which acknowledges it when its slow work is done.
#include <deque>
#include <future>
#include <syncstream>

#include "arguments.hpp"

namespace {

class Uploader final : public tailrace::Processor {
 public:
  void process(const tailrace::Batch& batch) override {
    if (uploads_.size() == 4) uploads_.pop_front();  // Waits for the oldest.
    // The copy of the batch keeps its records alive. If the upload throws, the dropped Ack has them read again.
    uploads_.push_back(std::async(std::launch::async, upload, batch, batch.defer()));
  }

 private:
  static void upload(tailrace::Batch batch, tailrace::Ack ack) {
    for (const tailrace::Record& record : batch) std::osyncstream(std::cout) << record.data() << '\n' << std::flush;
    ack.acknowledge();
  }

  std::deque<std::future<void>> uploads_;
};

void example(tailrace::ConsumerOptions options) {
  tailrace::Consumer(options).run([] { return std::make_unique<Uploader>(); });
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
