/* Takes the place of libpsl in what we ship. libcurl needs the list of public suffixes only to judge cookies, which
   Tailrace never turns on, and conda-forge's libpsl would bring 36 MB of Unicode tables. Having no list is a state that
   libpsl's API allows for, in which libcurl accepts no cookie for a domain. */
#include <stddef.h>

const void* psl_builtin(void) { return NULL; }
void* psl_latest(const char* file) { return NULL; }
void psl_free(void* list) {}
int psl_check_version_number(int version) { return 0; }
int psl_is_public_suffix(const void* list, const char* domain) { return 1; }
int psl_is_cookie_domain_acceptable(const void* list, const char* host, const char* domain) { return 0; }
