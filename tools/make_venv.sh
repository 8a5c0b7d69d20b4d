#!/usr/bin/env bash
# Give .venv the Python of .python-version, whatever python3 is: one from PATH, or else one fetched into .python.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$(<.python-version)

# The real path of the first program that is Python $1 and can make a venv. A pyenv shim may exist and not run.
first_working() {
  local program check='import ensurepip, os, sys
if not sys.version.startswith(sys.argv[1] + "."): sys.exit(1)
print(os.path.realpath(sys.executable))'
  for program in "${@:2}"; do "$program" -c "$check" "$1" 2>/dev/null && return; done
  return 1
}

find_python() {
  local on_path
  mapfile -t on_path < <(type -ap "python$version" python3)
  first_working "$version" "${on_path[@]}" .python/*/bin/"python$version"
}

fetch_with_conda() {
  local conda
  conda=$(type -p micromamba mamba conda | head -n 1 || true)
  [ "$conda" ] &&
    "$conda" create --yes --quiet --prefix "$PWD/.python/conda" --override-channels -c conda-forge "python=$version"
}

fetch_with_uv() {
  local uv any_python on_path
  if ! uv=$(type -p uv); then
    mapfile -t on_path < <(type -ap python3)
    any_python=$(first_working 3 "${on_path[@]}") && "$any_python" -m venv .python/uv || return
    .python/uv/bin/pip install --quiet uv || return
    uv=.python/uv/bin/uv
  fi
  "$uv" python install --no-bin --install-dir .python "$version"
}

# pip's first line names the interpreter, so it fails in a folder that has been moved.
if first_working "$version" .venv/bin/python >/dev/null && .venv/bin/pip --version &>/dev/null; then exit; fi
if ! python=$(find_python); then
  echo "Fetching Python $version into .python"
  rm -rf .python
  fetch_with_conda || fetch_with_uv || true
  if ! python=$(find_python); then
    echo "error: Python $version could not be fetched: put python$version on PATH, or install micromamba" >&2
    exit 1
  fi
fi
echo "Making .venv afresh with $python"
rm -rf .venv
"$python" -m venv .venv
