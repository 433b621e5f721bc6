// The least that any consumer must do: download the replies, in CBOR, and discard them. It signs nothing and holds no
// lease. Takes URL CA_FILE SHARDS MODE PAUSE_MILLIS.
#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include <curl/curl.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/epoll.h>

namespace {

using Clock = std::chrono::steady_clock;

constexpr auto report_interval = std::chrono::milliseconds(100);
constexpr size_t bytes_per_report = 1'000'000;
/// Larger pieces belong to a backlog, whose keys carry no time.
constexpr size_t largest_live_event = 4096;

/// A live record's key is a short text, whose length is in the byte before it.
void report_live_record(std::string_view piece) {
  const size_t key = piece.find("sent-");
  if (key == std::string_view::npos || key == 0) return;
  const size_t length = static_cast<unsigned char>(piece[key - 1]) & 0x1fU;
  std::cout << fmt::format("saw {} {}\n", piece.substr(key, length), Clock::now().time_since_epoch().count())
            << std::flush;
}

size_t discard(char* bytes, size_t /*size*/, size_t count, void* total) {
  if (count <= largest_live_event) report_live_record({bytes, count});
  *static_cast<size_t*>(total) += count;
  return count;
}

int watch(CURL* /*curl*/, curl_socket_t socket, int what, void* poller, void* /*unused*/) {
  const int epoll = *static_cast<int*>(poller);
  epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
  if (what == CURL_POLL_REMOVE) return 0;
  epoll_event event{.data = {.fd = socket}};
  if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
  return epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event);
}

/// Serves only the sockets that are ready, as a real consumer does.
void turn(CURLM* multi, int epoll, Clock::time_point until) {
  long wait = -1;
  curl_multi_timeout(multi, &wait);
  const long longest = std::max(0L, std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count());
  wait = wait < 0 ? longest : std::min(wait, longest);
  std::array<epoll_event, 64> events{};
  const int ready = epoll_wait(epoll, events.data(), events.size(), static_cast<int>(wait));
  int running = 0;
  for (int index = 0; index < ready; ++index)
    curl_multi_socket_action(multi, events[static_cast<size_t>(index)].data.fd, 0, &running);
  if (ready <= 0 || wait == 0) curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
}

std::vector<uint8_t> request_for(int shard, bool fan_out) {
  using Json = nlohmann::json;
  if (!fan_out) return Json::to_cbor({{"ShardIterator", fmt::format("{}/onward", shard)}});
  return Json::to_cbor(
      {{"ShardId", fmt::format("shardId-{:012}", shard)}, {"StartingPosition", {{"Type", "TRIM_HORIZON"}}}});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool fan_out = arguments.at(3) == "FANOUT";
  const std::chrono::milliseconds pause(std::stoi(arguments.at(4)));
  curl_slist* headers = curl_slist_append(nullptr, "Content-Type: application/x-amz-cbor-1.1");
  headers = curl_slist_append(headers, fan_out ? "X-Amz-Target: Kinesis_20131202.SubscribeToShard"
                                               : "X-Amz-Target: Kinesis_20131202.GetRecords");
  CURLM* multi = curl_multi_init();
  int epoll = epoll_create1(0);
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &epoll);
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 256L);
  size_t total = 0;
  for (int shard = 0; shard < std::stoi(arguments[2]); ++shard) {
    CURL* curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, arguments[0].c_str());
    curl_easy_setopt(curl, CURLOPT_CAINFO, arguments[1].c_str());
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, fan_out ? CURL_HTTP_VERSION_2_0 : CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    const std::vector<uint8_t> request = request_for(shard, fan_out);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.size()));
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, request.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &total);
    curl_multi_add_handle(multi, curl);
  }
  std::vector<CURL*> resting;
  size_t reported = 0;
  Clock::time_point poll_at = Clock::now() + pause;
  for (Clock::time_point report_at{};;) {
    turn(multi, epoll, resting.empty() ? Clock::now() + std::chrono::seconds(1) : poll_at);
    int count = 0;
    while (const CURLMsg* done = curl_multi_info_read(multi, &count)) {
      if (done->data.result != CURLE_OK) throw std::runtime_error(curl_easy_strerror(done->data.result));
      resting.push_back(done->easy_handle);
      curl_multi_remove_handle(multi, resting.back());
    }
    const Clock::time_point now = Clock::now();
    if (now >= poll_at) {
      poll_at = now + pause;
      for (CURL* curl : std::exchange(resting, {})) curl_multi_add_handle(multi, curl);
    }
    if (now >= report_at || total >= reported + bytes_per_report) {
      report_at = now + report_interval;
      reported = total;
      std::cout << "downloaded " << total << '\n' << std::flush;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
