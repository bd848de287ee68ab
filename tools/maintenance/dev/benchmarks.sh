# The command of tools/dev that times Croton beside its peers: bench.

# In the order of docs/benchmarks.md. Each is a script in tools/maintenance/bench, with _ for -.
BENCHMARKS=(compare operators functions emitted-c microcontroller onnx-models epoch fine-tuning
  torch-compile sampling long-graphs memory)
BOARD_PACKAGES=(gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm)

# The peers have an environment of their own, so that the tests never come to need them.
need_peers() {
  local wanted=tools/maintenance/bench/requirements.txt
  if ! cmp -s .python/dev-packages .peers/dev-packages; then
    .python/bin/python -m venv --clear --system-site-packages .peers
    cp .python/dev-packages .peers
  fi
  cmp -s $wanted .peers/requirements.txt && return
  .peers/bin/python -m pip install --quiet --disable-pip-version-check -r $wanted
  cp $wanted .peers/requirements.txt
}

run_bench() {
  local root=$PWD name chosen=("${BENCHMARKS[@]}")
  if (($# > 0)); then
    chosen=()
    for name in "${BENCHMARKS[@]}"; do [[ $name != "$1" ]] || chosen=("$name"); done
    if ((${#chosen[@]} == 0)); then
      echo "usage: tools/dev bench [NAME [ARGUMENTS...]], with one of: ${BENCHMARKS[*]}" >&2
      return 2
    fi
  fi
  configure_with_python "${DATA_PACKAGES[@]}"
  [[ ${chosen[*]} != *microcontroller* ]] || need_packages "${BOARD_PACKAGES[@]}"
  need_peers
  ninja -C "$build" python_package
  export PYTHONPATH=$build/tools/python
  cd "$caller"
  for name in "${chosen[@]}"; do
    "$root/.peers/bin/python" "$root/tools/maintenance/bench/${name//-/_}.py" "${@:2}"
  done
}
