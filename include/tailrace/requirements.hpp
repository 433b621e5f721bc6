// What a program must be compiled with. Every other header includes this.
#pragma once

#if __cplusplus < 202002L
#error "Tailrace's headers need C++20: compile with -std=c++20 or later."
#endif

#include <version>

// Strings and containers pass between your code and the library. With another layout of those, the program could link
// and then crash.
#if !defined(__GLIBCXX__) || !_GLIBCXX_USE_CXX11_ABI || defined(_GLIBCXX_DEBUG)
#error "Tailrace needs libstdc++ in its default ABI: no libc++, -D_GLIBCXX_USE_CXX11_ABI=0 or -D_GLIBCXX_DEBUG."
#endif
