# The commands of tools/dev around the GPU bundle: gpu-bundle and gpu-rehearsal.

BUNDLE=dist/gpu
LARGEST_BUNDLE=56000000

run_gpu-bundle() {
  need_packages "${BUILD_PACKAGES[@]}"
  need_venv
  rm -rf $BUNDLE
  # The build folder stays, so that the next bundle takes a minute.
  tools/maintenance/dev/make_wheel $BUNDLE --no-build-isolation --config-settings build-dir=build-wheel \
    --config-settings setup-args=--native-file="$PWD/tools/maintenance/dev/dev.ini"
  git ls-files -z --cached --others --exclude-standard pyproject.toml 'tests/*.py' \
    tests/emit tools/maintenance/bench |
    xargs -0 cp --parents --target-directory $BUNDLE
  cp tools/maintenance/dev/run_on_gpu.py $BUNDLE/run
  printf '%s\n' "${GPU_TESTS[@]}" "${OPERATION_TESTS[@]}" >$BUNDLE/tests.txt
  local bytes
  bytes=$(du --summarize --bytes $BUNDLE | cut -f 1)
  echo "$BUNDLE holds $bytes bytes, of at most $LARGEST_BUNDLE"
  ((bytes <= LARGEST_BUNDLE))
}

# The environment has what a GPU's machine is assumed to have, and none of the build's packages.
run_gpu-rehearsal() {
  run_gpu-bundle
  run_build stand_ins
  bare=$(mktemp -d)
  trap 'rm -rf "$bare"' EXIT
  cp -r $BUNDLE "$bare/gpu"
  .python/bin/python -m venv --system-site-packages "$bare"
  "$bare/bin/python" -m pip install --quiet --disable-pip-version-check \
    --constraint tools/maintenance/dev/requirements.txt numpy scipy mpmath pytest pytest-{xdist,timeout}
  cp tests/gpu/compute-sanitizer "$bare/bin"
  local status=0
  rehearse() {
    env --ignore-environment --chdir "$bare" HOME="$bare" PATH="$bare/bin:/usr/bin:/usr/local/cuda/bin" \
      LD_LIBRARY_PATH="$build/tests/gpu/stand_in:$build/tests/gpu/libraries" \
      gpu/run "$1" "$build/gpu-rehearsal" -- "${@:2}" || status=1
  }
  rehearse smoke
  rehearse tests --one-in 10
  rehearse sanitizer --one-in 10 -k "not test_gpu_routines and (reductions or rows)"
  rehearse benchmark --peer-device cpu --scale 1 --seconds 0.01 --only tiny small_gpt2 small_resnet
  return $status
}
