# The commands of tools/dev around the GPU bundle: gpu-bundle and gpu-rehearsal.

BUNDLE=dist/gpu
LARGEST_BUNDLE=56000000

run_gpu-bundle() {
  need_packages "${BUILD_PACKAGES[@]}"
  need_venv
  rm -rf $BUNDLE
  # The build folder stays, so that the next bundle takes a minute.
  tools/build/make_wheel $BUNDLE --no-build-isolation --config-settings build-dir=build-wheel \
    --config-settings setup-args=--native-file="$PWD/tools/build/dev.ini"
  git ls-files -z --cached --others --exclude-standard pyproject.toml tests/python tools/bench |
    xargs -0 cp --parents --target-directory $BUNDLE
  cp tools/gpu/run.py $BUNDLE/run
  printf '%s\n' "${GPU_TESTS[@]}" "${OPERATION_TESTS[@]}" >$BUNDLE/tests.txt
  local bytes
  bytes=$(du --summarize --bytes $BUNDLE | cut -f 1)
  echo "$BUNDLE holds $bytes bytes, of at most $LARGEST_BUNDLE"
  ((bytes <= LARGEST_BUNDLE))
}
