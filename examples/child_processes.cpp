// Runs a Python, Node, Ruby or .NET record processor from KCL's properties file, until the stream is caught up.
#include <csignal>
#include <iostream>

#include <tailrace/multilang.hpp>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " PROPERTIES_FILE\n";
    return 2;
  }
  try {
    std::signal(SIGPIPE, SIG_IGN);
    const tailrace::multilang::Properties properties(argv[1], {{"stopWhenCaughtUp", "true"}});
    const tailrace::multilang::Daemon daemon(properties);
    tailrace::Consumer consumer(daemon.consumer_options());
    consumer.run(daemon);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
