#pragma once

#include <iostream>

#include <tailrace/consumer.hpp>

/// The examples' common `main`: takes `STREAM APPLICATION`, and has `example` read from the oldest record to the tip.
inline int run_example(int argc, char** argv, void (*example)(tailrace::ConsumerOptions)) {
  if (argc != 3) {
    std::cerr << "usage: " << argv[0] << " STREAM APPLICATION\n";
    return 2;
  }
  try {
    example({.stream = argv[1],
             .application = argv[2],
             .start = tailrace::Start::oldest(),
             .settings = {{"stopWhenCaughtUp", "true"}}});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
