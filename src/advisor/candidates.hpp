#pragma once

#include "advisor/replay.hpp"
#include "advisor/store.hpp"

namespace tailrace::keys {

/// Tries other keys on the traffic of `replay`, and gives `distribution` its candidates and its verdict.
void advise(const Store& store, const Layout& layout, const Traffic& traffic, const Replay& replay, const Rules& rules,
            Distribution& distribution);

}  // namespace tailrace::keys
