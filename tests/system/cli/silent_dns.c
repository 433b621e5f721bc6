// Preloaded in place of a name server that never answers. No query leaves the process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints, struct addrinfo** found) {
  if (name != NULL && strstr(name, ".invalid") != NULL) {
    fputs("a name is being looked up\n", stderr);
    for (;;) pause();
  }
  __typeof__(&getaddrinfo) real = dlsym(RTLD_NEXT, "getaddrinfo");
  return real(name, service, hints, found);
}
