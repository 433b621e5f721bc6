// Appends each record to records.jsonl as a line of JSON. A record is checkpointed only once the file is synced.
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <tailrace/printer.hpp>
#include <unistd.h>

#include "arguments.hpp"

namespace {

void example(tailrace::ConsumerOptions options) {
  const int file = open("records.jsonl", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "records.jsonl");
  tailrace::Consumer consumer(options);
  consumer.run(tailrace::Printer({.format = tailrace::PrinterOptions::Format::json, .descriptor = file}));
  close(file);
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, example); }
