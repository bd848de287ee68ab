# The commands of tools/dev that read the source: lint and format.

LINT_PACKAGES=(git clang-format-19 clang-tidy-19)

# Sorts the given files, or all of the project's, into `cpp` and `python`.
select_files() {
  local file files=()
  for file; do files+=("$(cd "$caller" && realpath -e -- "$file")"); done
  if (($# == 0)); then
    git ls-files --error-unmatch tools/dev >/dev/null  # Fails outside a Git checkout.
    mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
  fi
  cpp=() python=()
  for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
      *.cpp | *.hpp) cpp+=("$file") ;;
      *.py | *.pyi) python+=("$file") ;;
    esac
  done
}

tidy() {
  local generated
  mapfile -t generated < <(ninja -C "$build" -t targets all |
    sed -nE 's/^(.*\.(h|hpp|inc)): CUSTOM_COMMAND.*/\1/p; s/^(.*): cpp_PCH$/\1/p')
  ((${#generated[@]} == 0)) || ninja -C "$build" --quiet "${generated[@]}" || return
  printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" clang-tidy-19 -p "$build" --quiet 2>&1 |
    sed -E '/^[0-9]+ warnings? generated/d'
}

run_lint() {
  local failed=() units=() file
  configure_with_python "${LINT_PACKAGES[@]}"
  select_files "$@"
  if ((${#cpp[@]} > 0)); then
    clang-format-19 --dry-run --Werror "${cpp[@]}" || failed+=(clang-format)
    # Unless it is named, a header is checked through the files that include it.
    for file in "${cpp[@]}"; do [[ $# == 0 && $file == *.hpp ]] || units+=("$file"); done
    tidy "${units[@]}" || failed+=(clang-tidy)
  fi
  if ((${#python[@]} > 0)); then
    ruff format --check --quiet "${python[@]}" || failed+=("ruff format")
    ruff check --quiet "${python[@]}" || failed+=(ruff)
    mypy || failed+=(mypy)
    mypy --ignore-missing-imports tools/maintenance/{build,dev,docs,fitting} || failed+=("mypy of the tools")
    # Much of the peers has no types.
    mypy --ignore-missing-imports --allow-untyped-calls --allow-untyped-decorators tools/maintenance/bench ||
      failed+=("mypy of the benchmarks")
  fi
  for file in "${failed[@]}"; do echo "lint: $file failed" >&2; done
  ((${#failed[@]} == 0))
}

run_format() {
  need_packages "${LINT_PACKAGES[@]}"
  need_venv
  select_files "$@"
  ((${#cpp[@]} == 0)) || clang-format-19 -i "${cpp[@]}"
  ((${#python[@]} == 0)) || ruff format --quiet "${python[@]}"
}
