#!/bin/sh
# Usage: build.sh DIRECTORY
# Builds DIRECTORY/NAME.so for each NPU whose vendor's header is installed, with this machine's compiler. It honours CXX,
# CXXFLAGS and LDFLAGS. If a runner does not build, its last copy stays, and the exit status is 1.
set -eu
output_directory=${1:?usage: build.sh DIRECTORY}
sources=$(cd "$(dirname "$0")" && pwd)
compiler=${CXX:-c++}
status=0

# Usage: has_header HEADER
has_header() {
  # Without a compiler, the build must still be attempted and reported.
  [ -e "/usr/include/$1" ] || [ -e "/usr/local/include/$1" ] && return
  # shellcheck disable=SC2086
  echo "#include <$1>" | $compiler ${CXXFLAGS-} -E -xc++ - >/dev/null 2>&1
}

# Usage: build_runner NAME SOURCE HEADER LIBRARY
build_runner() {
  has_header "$3" || return 0
  mkdir -p "$output_directory"
  file=$output_directory/$1.so
  # shellcheck disable=SC2086
  if $compiler -std=c++20 -O3 -shared -fPIC -fvisibility=hidden ${CXXFLAGS-} -I"$sources/../.." \
    "$sources/$2" "$sources/npu_session.cc" "$sources/device_tensor.cc" \
    -Wl,--no-undefined ${LDFLAGS-} -l"$4" -pthread -o "$file.new"; then
    # A running process keeps the file that it loaded.
    mv -f "$file.new" "$file"
    echo "Built the runner $1."
  else
    rm -f "$file.new"
    echo "The runner $1 did not build. It needs g++ 10 or later, $3 and lib$4.so. Then run: $sources/build.sh $output_directory" >&2
    status=1
  fi
}

build_runner rdk-x5 rdk_x5.cc dnn/hb_dnn.h dnn
build_runner rk3588 rk3588.cc rknn_api.h rknnrt
exit $status
