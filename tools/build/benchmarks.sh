# The command of tools/dev that times Croton beside its peers: bench.

run_bench() {
  configure_with_python "${DATA_PACKAGES[@]}"
  ninja -C "$build" python_package
  export PYTHONPATH=$build/tools/python
  local bench=$PWD/tools/bench
  cd "$caller"
  python "$bench/compare.py" "$@"
  (($# == 0)) || return 0
  python "$bench/epoch.py"
  python "$bench/memory.py"
}
