# The toolchain that tools/setup-aarch64 fetches.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

set(top $ENV{TAILRACE_AARCH64})
set(CMAKE_C_COMPILER ${top}/compiler/bin/aarch64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${top}/compiler/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${top}/compiler/aarch64-conda-linux-gnu/sysroot)

set(TAILRACE_LIBRARY_PREFIXES ${top}/conda ${top}/debian/usr)
# The compiler's environment also has the libraries that are only headers.
set(CMAKE_FIND_ROOT_PATH ${TAILRACE_LIBRARY_PREFIXES} ${top}/compiler)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
# For botocore's data, which alone is looked for outside those roots.
set(CMAKE_PREFIX_PATH $ENV{TAILRACE_ENV})

set(folders ${top}/conda/lib:${top}/debian/usr/lib/aarch64-linux-gnu)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-Wl,-rpath,${folders},-rpath-link,${folders}")
endforeach()
