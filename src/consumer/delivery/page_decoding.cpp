#include "consumer/delivery/page_decoding.hpp"

#include "consumer/delivery/page_delivery.hpp"
#include "source/decoding.hpp"

namespace tailrace::consumer {
namespace {

constexpr size_t decoded_part_bytes = size_t{1} << 20;
constexpr Duration pause_for_room = 20ms;

}  // namespace

Task<Attempt> decode_and_deliver(HandlerSession& session, std::shared_ptr<const source::Page> page, Position after,
                                 std::shared_ptr<MemoryAccount> memory) {
  Progress& progress = session.progress;
  for (size_t done = 0; done < page->records.size();) {
    // Only deferred batches give memory back by themselves. Without any, the page would wait for its own memory.
    while (memory->room() < decoded_part_bytes && !progress.all_answered() && !progress.any_rejected() &&
           session.active()) {
      co_await session.wait_for(pause_for_room);
    }
    if (!session.active() || progress.any_rejected()) co_return Attempt::interrupted;

    auto decode = [page, done, after, decoding = session.context.settings.decoding] {
      return source::decode_records(std::span(page->records).subspan(done), decoding, after, decoded_part_bytes);
    };
    source::Decoded decoded = co_await session.context.runtime.offload(Pool::compute, std::move(decode));
    done += decoded.taken;
    session.shard.reporter.report_not_decoded(decoded.left_as_they_are);
    const auto part = std::make_shared<source::Page>(std::move(decoded.page));
    part->lag = page->lag;
    part->memory = Reservation(memory);
    part->memory.resize(part->footprint());
    if (!part->records.empty() && co_await deliver_page(session, part) != Attempt::succeeded)
      co_return Attempt::interrupted;
    // The last of them may have held no event, and the checkpoint should not stay before it.
    progress.pass_over(page->records[done - 1].position(), Progress::Passing::for_good);
  }
  co_return Attempt::succeeded;
}

}  // namespace tailrace::consumer
