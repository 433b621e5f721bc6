// The least that any consumer must do: download the replies and discard them. Takes URL CA_FILE SHARDS MODE.
#include <array>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include <curl/curl.h>
#include <fmt/format.h>
#include <sys/epoll.h>

namespace {

constexpr size_t bytes_per_report = 1'000'000;
/// Larger pieces belong to a backlog, whose keys carry no time.
constexpr size_t largest_live_event = 4096;

size_t discard(char* bytes, size_t /*size*/, size_t count, void* total_so_far) {
  const std::string_view piece(bytes, count);
  if (const size_t key = count <= largest_live_event ? piece.find("\"sent-") : std::string_view::npos;
      key != std::string_view::npos) {
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    std::cout << fmt::format("saw {} {}\n", piece.substr(key + 1, piece.find('"', key + 1) - key - 1), now)
              << std::flush;
  }
  size_t& total = *static_cast<size_t*>(total_so_far);
  total += count;
  if (total % bytes_per_report < count) std::cout << "downloaded " << total << '\n' << std::flush;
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
void turn(CURLM* multi, int epoll) {
  long wait = -1;
  curl_multi_timeout(multi, &wait);
  std::array<epoll_event, 64> events{};
  const int ready = epoll_wait(epoll, events.data(), events.size(), static_cast<int>(wait));
  int running = 0;
  for (int index = 0; index < ready; ++index)
    curl_multi_socket_action(multi, events[static_cast<size_t>(index)].data.fd, 0, &running);
  if (ready <= 0 || wait == 0) curl_multi_socket_action(multi, CURL_SOCKET_TIMEOUT, 0, &running);
}

std::string request_for(int shard, bool fan_out) {
  return fan_out ? fmt::format(R"({{"ShardId":"shardId-{:012}","StartingPosition":{{"Type":"TRIM_HORIZON"}}}})", shard)
                 : fmt::format(R"({{"ShardIterator":"{}/0"}})", shard);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool fan_out = arguments.at(3) == "FANOUT";
  curl_slist* headers = curl_slist_append(nullptr, "Content-Type: application/x-amz-json-1.1");
  headers = curl_slist_append(headers, fan_out ? "X-Amz-Target: Kinesis_20131202.SubscribeToShard"
                                               : "X-Amz-Target: Kinesis_20131202.GetRecords");
  CURLM* multi = curl_multi_init();
  int epoll = epoll_create1(0);
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, &epoll);
  size_t total = 0;
  for (int shard = 0; shard < std::stoi(arguments[2]); ++shard) {
    CURL* curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, arguments[0].c_str());
    curl_easy_setopt(curl, CURLOPT_CAINFO, arguments[1].c_str());
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, fan_out ? CURL_HTTP_VERSION_2_0 : CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, request_for(shard, fan_out).c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &total);
    curl_multi_add_handle(multi, curl);
  }
  for (int count = 0;;) {
    turn(multi, epoll);
    while (const CURLMsg* done = curl_multi_info_read(multi, &count)) {
      if (done->data.result != CURLE_OK) throw std::runtime_error(curl_easy_strerror(done->data.result));
      CURL* curl = done->easy_handle;
      curl_multi_remove_handle(multi, curl);
      curl_multi_add_handle(multi, curl);
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
