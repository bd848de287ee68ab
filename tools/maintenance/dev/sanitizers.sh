# The commands of tools/dev that build with sanitizers: check and fuzz.

SANITIZER_PACKAGES=(libclang-rt-19-dev llvm-19)
# `check` takes one in this many again, with the generated code under the sanitizer too.
INSTRUMENTED_SAMPLE=12

# Switches to the build folder of a sanitizer: address or thread.
use_sanitizer() {
  build=$PWD/build-$1
  native_files=(--native-file tools/maintenance/dev/dev.ini --native-file "tools/maintenance/dev/$1.ini")
}

# Makes a Python that starts with the sanitizer's runtime, which LD_PRELOAD would also force on every
# compiler that a test runs, and a C compiler that instruments generated code.
make_sanitized_tools() {
  local flags=(-fsanitize="$1" -fno-sanitize-recover=all -gline-tables-only) embedding
  [[ $1 == thread ]] || flags+=(-fsanitize=undefined -fno-sanitize=function)
  local home
  home=$(python -c 'import sys; print(sys.base_prefix)')
  read -ra embedding < <("$home/bin/python3-config" --includes --ldflags --embed | xargs)
  embedding+=(-L"$home/lib" -Wl,-rpath,"$home/lib")
  mkdir -p "$venv/$1"  # Beside bin/, so that it finds the environment's packages.
  python_for_tests=$venv/$1/python
  echo 'int main(int count, char **words) { return Py_BytesMain(count, words); }' |
    clang++-19 -include Python.h -x c++ - "${flags[@]}" -shared-libsan "${embedding[@]}" \
      -Wl,-rpath,"$(clang-19 -print-resource-dir)/lib/linux" -o "$python_for_tests"
  printf '#!/bin/sh\nexec clang-19 "$@" -O1 %s\n' "${flags[*]}" >"$build/sanitized-cc"
  chmod +x "$build/sanitized-cc"
}

# Takes a sanitizer, and perhaps files of Python tests to run in place of everything.
check_with() {
  local sanitizer=$1 files=("${@:2}") file instrumented options=(--capture=sys --sanitizer "$1")
  use_sanitizer "$sanitizer"
  prepare_tests "${DATA_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${SANITIZER_PACKAGES[@]}"
  make_sanitized_tools "$sanitizer"
  local -x UBSAN_OPTIONS=print_stacktrace=1
  local -x ASAN_OPTIONS=allocator_may_return_null=1:malloc_context_size=8
  local -x TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:suppressions=$PWD/tools/maintenance/dev/races.supp
  local -x OPENBLAS_NUM_THREADS=1  # TSan cannot see how NumPy's threads wait for each other.
  ((${#files[@]} > 0)) || run_cpp_tests --timeout-multiplier 4

  # Python frees little at exit, and its own allocator would hide its objects from ASan.
  ASAN_OPTIONS+=:detect_leaks=0
  ASAN_OPTIONS+=:verify_asan_link_order=0  # Some tests link plain programs with the library.
  local -x PYTHONMALLOC=malloc
  local everything
  mapfile -t everything < <(find tests -name 'test_*.py' | sort)
  instrumented=(--one-in "$INSTRUMENTED_SAMPLE" "${OPERATION_TESTS[@]}")
  if [[ $sanitizer == thread ]]; then
    options+=(-m threads)
    mapfile -t everything < <(grep -l mark.threads "${everything[@]}")
    instrumented=(tests/tools/python/test_threads.py)
  fi
  # A finding ends its process, so each file gets its own.
  for file in "${files[@]:-${everything[@]}}"; do
    run_pytest "${options[@]}" "$file"
    ((outcomes[-1] != 5)) || outcomes[-1]=0  # Pytest's status for a file that skips itself.
  done
  ((${#files[@]} == 0)) || return 0
  local -x CROTON_CC=$build/sanitized-cc CROTON_THREADS=4
  run_pytest "${options[@]}" tests/codegen/test_threaded_kernels.py
  run_pytest "${options[@]}" "${instrumented[@]}"
}

run_check() {
  case ${1:-} in
    address | thread) check_with "$@" ;;
    '') check_with address; check_with thread ;;
    *) usage >&2 && exit 2 ;;
  esac
  python tools/maintenance/dev/count_tests.py "${outcomes[@]}"
}

run_fuzz() {
  use_sanitizer address
  configure_with_python "${SANITIZER_PACKAGES[@]}"
  ninja -C "$build" fuzzers
  python tests/fuzz/run.py build-address "$@"
}
